SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public._etlantic_commits (
    target text NOT NULL,
    sequence bigint NOT NULL,
    format text,
    record text,
    rows bigint,
    oid bigint,
    left_rows boolean,
    replaced boolean
);
CREATE TABLE public.copied_back (
    id bigint
);
CREATE TABLE public.orders (
    id bigint NOT NULL
);
INSERT INTO public._etlantic_commits VALUES ('copied_back', 1, 'etlantic.postgres-commit/1', '{"format":"etlantic.state/1","attempt":"be2066ed40f94d9693aed82221983202","run_id":"9af023cf-5d79-4304-9ad0-0ecb67c4ed2f","run_started_at":"2027-01-04T14:07:50.990788Z","sink":"write","assets":["target"],"completes_run":false,"rejected":0,"watermark":{"field":"_commit_version","type":"bigint","bound":{"type":"int","text":"0"},"stored":null,"ties":{"count":0,"digest":0,"rejected":0,"hashes":[]},"nulls":{"count":0,"digest":0,"rejected":0,"hashes":[]},"ahead":{"count":0,"digest":0,"rejected":0,"hashes":[]},"earlier":null,"had_earlier":false,"passed":null,"origin":"b3a8cdab264aa496"},"batch":null,"position":null,"replaced_format":null,"user_metadata":null}', 3, 16396, true, false);
INSERT INTO public._etlantic_commits VALUES ('copied_back', 2, 'etlantic.postgres-commit/1', '{"format":"etlantic.state/1","attempt":"b2fce1f1a51741349961c196de8cf824","run_id":"b247587c-f7b4-4ebf-ab26-500ca54ebaaa","run_started_at":"2027-01-04T14:07:52.759412Z","sink":"write","assets":["target"],"completes_run":false,"rejected":0,"watermark":{"field":"_commit_version","type":"bigint","bound":{"type":"int","text":"1"},"stored":null,"ties":{"count":0,"digest":0,"rejected":0,"hashes":[]},"nulls":{"count":0,"digest":0,"rejected":0,"hashes":[]},"ahead":{"count":0,"digest":0,"rejected":0,"hashes":[]},"earlier":null,"had_earlier":false,"passed":null,"origin":"b3a8cdab264aa496"},"batch":null,"position":null,"replaced_format":null,"user_metadata":null}', 3, 16396, true, false);
INSERT INTO public.copied_back VALUES (0);
INSERT INTO public.copied_back VALUES (1);
INSERT INTO public.copied_back VALUES (2);
INSERT INTO public.copied_back VALUES (3);
INSERT INTO public.copied_back VALUES (4);
INSERT INTO public.copied_back VALUES (5);
INSERT INTO public.orders VALUES (0);
INSERT INTO public.orders VALUES (1);
INSERT INTO public.orders VALUES (2);
INSERT INTO public.orders VALUES (3);
INSERT INTO public.orders VALUES (4);
INSERT INTO public.orders VALUES (5);
ALTER TABLE ONLY public._etlantic_commits
    ADD CONSTRAINT _etlantic_commits_pkey PRIMARY KEY (target, sequence);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
