"""The store's tables. docs/store.md describes them; every change needs a migration."""

import sqlalchemy
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Double,
    Integer,
    MetaData,
    Table,
    TypeDecorator,
)

metadata = MetaData()


class Text(TypeDecorator[str]):
    """PostgreSQL cannot hold a NUL, so it is stored as the symbol for one."""

    impl = sqlalchemy.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\u2400")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\u2400", "\0")


Document = sqlalchemy.Text  # JSON that is written and read whole, and in which a NUL is escaped already

experiments = Table(
    "nightlift_experiments",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, nullable=False),  # the latest that read it
    Column("report_error", Text),
    Column("state", Document, nullable=False),
    Column("seen", Document),
    Column("result", Document),  # once it is frozen
)

day_sums = Table(
    "nightlift_day_sums",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("sums", Document, nullable=False),
)

# A day as it was before the run replaced it.
day_versions = Table(
    "nightlift_day_versions",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("about", Document, nullable=False),
    Column("sums", Document, nullable=False),
)

# An experiment as it was before a backfill changed it.
experiment_versions = Table(
    "nightlift_experiment_versions",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("state", Document, nullable=False),
    Column("seen", Document),
    Column("result", Document),
)

daily_counts = Table(
    "nightlift_daily_counts",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("units", BigInteger, nullable=False),
    Column("conversions", BigInteger, nullable=False),
    Column("revenue", Double),
    Column("revenue_squared", Double),
    Column("largest", Double),
    Column("crossovers", BigInteger),
    Column("capped_units", BigInteger, nullable=False),
    Column("over_cap", Double, nullable=False),
    Column("metric", Text, primary_key=True),
    Column("segment", Text, primary_key=True),
    Column("level", Text, primary_key=True),
)

restatements = Table(
    "nightlift_restatements",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("through", Date, nullable=False),
    Column("units_change", BigInteger, nullable=False),
    Column("conversions_change", BigInteger, nullable=False),
    Column("revenue_change", Double),
)

results = Table(
    "nightlift_results",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("through", Date, nullable=False),
    Column("status", Text, nullable=False),
    Column("chosen_variant", Text),
    Column("leading_variant", Text),
    Column("bar", Double),
    Column("primary_metric", Text, nullable=False),
    Column("units", BigInteger, nullable=False),
    Column("conversions", BigInteger, nullable=False),
    Column("revenue", Double),
    Column("prob_best", Double),
    Column("prob_beat_control", Double),
    Column("lift", Double),
    Column("lift_low", Double),
    Column("lift_high", Double),
    Column("weekly_gain", Double),
    Column("weekly_expected_loss", Double),
    Column("margin", Double),
    Column("prob_within_margin", Double),
)

metric_results = Table(
    "nightlift_metric_results",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("metric", Text, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("through", Date, nullable=False),
    Column("status", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("better", Text, nullable=False),
    Column("mean", Double),
    Column("mean_low", Double),
    Column("mean_high", Double),
    Column("prob_best", Double),
    Column("prob_beat_control", Double),
    Column("lift", Double),
    Column("lift_low", Double),
    Column("lift_high", Double),
    Column("difference", Double),
    Column("difference_low", Double),
    Column("difference_high", Double),
    Column("variance_reduction", Double),
    Column("weekly_gain", Double),
    Column("forecast_gain", Double),
    Column("forecast_low", Double),
    Column("forecast_high", Double),
)

restated_verdicts = Table(
    "nightlift_restated_verdicts",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("run_id", Integer, primary_key=True),
    Column("through", Date, nullable=False),
    Column("status_before", Text, nullable=False),
    Column("status_after", Text, nullable=False),
)

finals = Table(
    "nightlift_finals",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("lifts", JSON, nullable=False),
    Column("priors", JSON, nullable=False),
)

cache = Table(
    "nightlift_cache",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("inputs", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("files", JSON, nullable=False),
)

runs = Table(
    "nightlift_runs",
    metadata,
    Column("run_id", Integer, primary_key=True),
    Column("job", Text, nullable=False),
    Column("through", Date, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("started_at", DateTime(timezone=True), nullable=False),
    Column("finished_at", DateTime(timezone=True)),
    Column("failures", Integer),
)
