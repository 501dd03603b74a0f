"""SparkForge's settings and enums."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, Literal, TypeAlias, get_args

from sparkforge_compat.errors import PipelineValidationError, ValidationError

OnInvalid: TypeAlias = Literal["drop", "quarantine", "keep"]


def check_on_invalid(value: object) -> None:
    if value is not None and value not in get_args(OnInvalid):
        raise ValidationError(f"on_invalid must be 'drop', 'quarantine' or 'keep', not {value!r}")


class PipelinePhase(Enum):
    BRONZE = "bronze"
    SILVER = "silver"
    GOLD = "gold"


class ExecutionMode(Enum):
    INITIAL = "initial"
    INCREMENTAL = "incremental"
    FULL_REFRESH = "full_refresh"
    VALIDATION_ONLY = "validation_only"


class WriteMode(Enum):
    OVERWRITE = "overwrite"
    APPEND = "append"


@dataclass
class Model:
    """The conversions that SparkForge's models share."""

    def to_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {k: v.to_dict() if isinstance(v, Model) else v for k, v in values.items()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, default=str)


@dataclass
class ValidationThresholds(Model):
    """The least share of valid rows in each layer, in percent."""

    bronze: float
    silver: float
    gold: float

    @classmethod
    def create_default(cls) -> ValidationThresholds:
        return cls(95.0, 98.0, 99.0)

    @classmethod
    def create_strict(cls) -> ValidationThresholds:
        return cls(99.0, 99.5, 99.9)

    @classmethod
    def create_loose(cls) -> ValidationThresholds:
        return cls(80.0, 85.0, 90.0)

    def get_threshold(self, phase: PipelinePhase) -> float:
        threshold: float = getattr(self, phase.value)
        return threshold

    def validate(self) -> None:
        for layer, rate in self.to_dict().items():
            if not 0 <= rate <= 100:
                raise PipelineValidationError(
                    f"{layer} threshold must be between 0 and 100, got {rate}"
                )


@dataclass
class PipelineConfig(Model):
    schema: str
    thresholds: ValidationThresholds
    verbose: bool = True

    @classmethod
    def create_default(cls, schema: str) -> PipelineConfig:
        return cls(schema, ValidationThresholds.create_default())

    @classmethod
    def create_conservative(cls, schema: str) -> PipelineConfig:
        return cls(schema, ValidationThresholds.create_strict())

    @classmethod
    def create_high_performance(cls, schema: str) -> PipelineConfig:
        return cls(schema, ValidationThresholds.create_strict(), verbose=False)

    @property
    def min_bronze_rate(self) -> float:
        return self.thresholds.bronze

    @property
    def min_silver_rate(self) -> float:
        return self.thresholds.silver

    @property
    def min_gold_rate(self) -> float:
        return self.thresholds.gold

    def validate(self) -> None:
        if not (isinstance(self.schema, str) and self.schema):
            raise PipelineValidationError("Schema name must be a non-empty string")
        self.thresholds.validate()


@dataclass(frozen=True)
class Options:
    """The builder's keywords that SparkForge does not have."""

    on_invalid: OnInvalid = "drop"
    parallel: bool = False
    staging_schema: str | None = None
