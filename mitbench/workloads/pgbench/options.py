"""pgbench's keys, and what follows from them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from mitbench import conninfo
from mitbench.errors import InputError, did_you_mean
from mitbench.files import read_text
from mitbench.schema import MAX_SECONDS, Count, LocalFile, Seconds, TargetPath, Time, local_file
from mitbench.workloads import Site
from mitbench.workloads.options import Name, PerCpu, fixed
from mitbench.workloads.pgbench import sizes, sql
from mitbench.workloads.served import Served

# These would take the server out of its private folder.
_OUR_SETTINGS = re.compile(
    r"data_directory|\w+_file|listen_addresses|port|unix_socket_\w+|include\w*|archive_\w+"
)
_OF_OUR_CLUSTER = {"settings", "init", "encoding", "locale", "warm_seconds"}
_OF_THEIR_SERVER = {"allow_writes", "initialize"}
_MOST_SQL_BYTES = 24 << 10


def read_sql(file: Path) -> str:
    try:
        return read_text(file, _MOST_SQL_BYTES, "the path is relative to the matrix")
    except InputError as error:
        raise ValueError(str(error)) from None


def _sql_file(file: Path) -> Path:
    read_sql(file)
    return file


SqlFile = Annotated[LocalFile, AfterValidator(_sql_file)]


class Options(Served):
    former_defaults = {"encoding": "SQL_ASCII", "warm_seconds": 0}

    preset: str | None = None
    mode: Literal["read-only", "read-write"] | None = None
    script: Path | list[Path] | None = None
    weights: list[Count] = []
    init: SqlFile | None = None
    scale: Count | None = None
    ram_percent: Annotated[float, Field(gt=0, le=10_000)] | None = None
    clients: PerCpu | None = None
    threads: PerCpu | None = None
    seconds: Seconds = 30
    warm_seconds: Annotated[int, Field(ge=0, le=MAX_SECONDS), Time] | None = None
    rate: Count | None = None
    protocol: Literal["simple", "extended", "prepared"] = "simple"
    settings: dict[Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_.]*$")], str] = {}
    encoding: Name = "UTF8"
    locale: Annotated[str, Field(pattern=r"^\w[\w.@-]*$")] | None = None
    bindir: TargetPath | None = None
    connection: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    allow_writes: bool = False
    initialize: bool = False

    @field_validator("script", mode="before")
    @classmethod
    def _are_sql_files(cls, written: Any, info: ValidationInfo) -> Path | list[Path]:
        names = written if isinstance(written, list) else [written]
        if not (names and all(isinstance(name, str | Path) for name in names)):
            raise ValueError("name a file, or a list of files")
        files = [local_file(Path(name), info) for name in names]
        if sum(len(read_sql(file)) for file in files) > _MOST_SQL_BYTES:
            raise ValueError(f"together they are over {_MOST_SQL_BYTES >> 10} KB; shorten them")
        return files if files[1:] else files[0]

    @field_validator("preset")
    @classmethod
    def _is_a_preset(cls, name: str | None) -> str | None:
        if name is not None and name not in sizes.PRESETS:
            raise ValueError(f"there is no preset '{name}'. {did_you_mean(name, sizes.PRESETS)}")
        return name

    @field_validator("settings")
    @classmethod
    def _stay_private(cls, settings: dict[str, str]) -> dict[str, str]:
        for name, value in settings.items():
            if _OUR_SETTINGS.fullmatch(name):
                raise ValueError(f"`{name}` would reach outside the throwaway cluster; remove it")
            if not value.isprintable() or (name == "max_connections" and not value.isdigit()):
                raise ValueError(f"`{name}` has no valid value")
        return settings

    @field_validator("connection")
    @classmethod
    def _is_libpqs(cls, text: str | None) -> str | None:
        if text and not text.isprintable():
            raise ValueError("write it on one line")
        if text and (problem := conninfo.problem(text)):
            raise ValueError(problem)
        return text

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if sum(size is not None for size in (self.preset, self.scale, self.ram_percent)) > 1:
            raise ValueError("give the size once: as `preset`, `scale` or `ram_percent`")
        if self.preset and (self.mode or self.script):
            raise ValueError("a `preset` has its own mode; remove `mode` and `script`")
        if self.weights and len(self.weights) != len(self.scripts):
            raise ValueError("give one of `weights` for each file of `script`")
        if self.connection:
            self._spare_their_server()
        elif keys := sorted(_OF_THEIR_SERVER & self.model_fields_set):
            raise ValueError(f"`{keys[0]}` goes with `connection`; remove it")
        return self

    def _spare_their_server(self) -> None:
        if keys := sorted(_OF_OUR_CLUSTER & self.model_fields_set):
            raise ValueError(
                f"`{keys[0]}` is for mitbench's own cluster; remove it or `connection`"
            )
        # A script may read `:scale`.
        size = self.preset or self.ram_percent or (self.scale and not self.script)
        if size and not self.initialize:
            keys = sorted({"preset", "ram_percent", "scale"} & self.model_fields_set)
            raise ValueError(f"the data has its size already; remove `{keys[0]}`")
        if self.allow_writes:
            return
        allow = "To allow that, set `allow_writes: true`"
        if self.initialize or self.writes:
            what = "`initialize` replaces tables in" if self.initialize else "its mode writes to"
            raise ValueError(f"{what} your database. {allow}")
        for file in self.scripts:
            if words := sql.lifts_read_only(read_sql(file)):
                raise ValueError(f"with `{words}`, {file.name} could change your data. {allow}")

    @property
    def scripts(self) -> list[Path]:
        return [self.script] if isinstance(self.script, Path) else self.script or []

    @property
    def size(self) -> object:
        """As the matrix gives it."""
        return sizes.PRESETS[self.preset][0] if self.preset else (self.scale, self.ram_percent)

    @property
    def writes(self) -> bool:
        """A script that may write is taken to do so, unless `mode` says that it does not."""
        mode = sizes.PRESETS[self.preset][2] if self.preset else self.mode
        may_write = self.allow_writes or not self.connection
        return mode == "read-write" or (mode is None and bool(self.script) and may_write)

    @property
    def warming(self) -> int:
        """The seconds of load that a fresh copy of the cluster gets before it is measured."""
        if self.connection or not self.writes:
            return 0
        return min(10, self.seconds) if self.warm_seconds is None else self.warm_seconds

    def sizes_on(self, site: Site) -> sizes.Sizes:
        usual = sizes.of_preset(self.preset, site) if self.preset else sizes.Sizes(10, 4, site.cpus)
        scale = sizes.scale_for(self.ram_percent, site) if self.ram_percent else self.scale
        clients = fixed(self.clients or usual.clients, site)
        threads = min(clients, fixed(self.threads or usual.threads, site))
        return sizes.Sizes(scale or usual.scale, clients, threads)
