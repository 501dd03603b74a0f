from etlantic.testing.portable import PortableChecks


class TestCompilers(PortableChecks):
    def unsupported(self, engine):
        postgres = getattr(engine, "dialect", None) == "postgresql"
        if engine.name == "polars":
            return {"float remainder"}
        return {"float remainder", "maps and structs"} if postgres else set()
