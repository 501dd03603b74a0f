BEGIN TRANSACTION;
CREATE TABLE _etlantic_state (
	target TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	format TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (target)
);
INSERT INTO "_etlantic_state" VALUES('readings',2,'etlantic.sql-state/1','{"commits": [{"record": "{\"format\":\"etlantic.state/1\",\"attempt\":\"1280671cc5ec4a7997ff10851b7e1c7b\",\"run_id\":\"af4e3744-1030-4436-bec5-0377e6368f90\",\"run_started_at\":\"2027-01-04T14:07:51.983260Z\",\"sink\":\"saved\",\"assets\":[\"saved\"],\"completes_run\":false,\"rejected\":0,\"watermark\":{\"field\":\"at\",\"type\":\"bigint\",\"bound\":{\"type\":\"int\",\"text\":\"2\"},\"stored\":null,\"ties\":{\"count\":1,\"digest\":-5024846923,\"rejected\":0,\"hashes\":[-5395388300145335941]},\"nulls\":{\"count\":0,\"digest\":0,\"rejected\":0,\"hashes\":[]},\"ahead\":{\"count\":0,\"digest\":0,\"rejected\":0,\"hashes\":[]},\"earlier\":null,\"had_earlier\":true,\"passed\":null,\"origin\":null},\"batch\":null,\"position\":null,\"replaced_format\":null,\"user_metadata\":null}", "rows": 3, "replaced": false}, {"record": "{\"format\":\"etlantic.state/1\",\"attempt\":\"7b540616bd1e46bd91fa8bd7b4437804\",\"run_id\":\"8a7004a1-fdad-4788-b915-3e063aa88152\",\"run_started_at\":\"2027-01-04T14:07:49.798883Z\",\"sink\":\"saved\",\"assets\":[\"saved\"],\"completes_run\":false,\"rejected\":0,\"watermark\":{\"field\":\"at\",\"type\":\"bigint\",\"bound\":{\"type\":\"int\",\"text\":\"1\"},\"stored\":null,\"ties\":{\"count\":1,\"digest\":4299689857,\"rejected\":0,\"hashes\":[4616756830394592165]},\"nulls\":{\"count\":0,\"digest\":0,\"rejected\":0,\"hashes\":[]},\"ahead\":{\"count\":0,\"digest\":0,\"rejected\":0,\"hashes\":[]},\"earlier\":null,\"had_earlier\":true,\"passed\":null,\"origin\":null},\"batch\":null,\"position\":null,\"replaced_format\":null,\"user_metadata\":null}", "rows": 3, "replaced": true}], "fingerprint": [6]}');
CREATE TABLE readings ("id" BIGINT, "at" BIGINT);
INSERT INTO "readings" VALUES(0,0);
INSERT INTO "readings" VALUES(1,0);
INSERT INTO "readings" VALUES(2,1);
INSERT INTO "readings" VALUES(3,1);
INSERT INTO "readings" VALUES(4,1);
INSERT INTO "readings" VALUES(5,2);
COMMIT;
