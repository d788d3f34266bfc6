"""Reads experiments' sums from their sources. One experiment's fault stays its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from typing import Self, TypeVar

from nightlift.domain.calendar import WEEK
from nightlift.domain.inventory import Inventory
from nightlift.domain.sums import EXPOSURES, MAX_DAYS, Cap, DaySums, Observations, SkippedRows
from nightlift.errors import DataError, naming
from nightlift.extract.caps import measure_cap
from nightlift.extract.catalog import Catalog
from nightlift.extract.contents import Contents, Survey
from nightlift.extract.events import EventsQuery
from nightlift.extract.ids import order_ids_sql, read_with_order_ids, unmatched_tables
from nightlift.extract.isolation import answer_each
from nightlift.extract.queries import Queries, batches
from nightlift.extract.request import Request
from nightlift.extract.source_query import SourceQuery
from nightlift.extract.source_table import SourceTable
from nightlift.extract.surveys import Surveys, days_surveyed
from nightlift.extract.units import check_has_non_buyers
from nightlift.settings.experiment import Experiment
from nightlift.settings.project import Project

__all__ = ["Extractor", "Request"]

Answer = TypeVar("Answer")


class Extractor:
    """Connects on first use. Columns, files and inventories are read once, so one extractor serves one run."""

    def __init__(self, project: Project, catalog: Catalog | None = None) -> None:
        self._project = project
        self._catalog = catalog or Catalog(project)
        self.queries = Queries(self._catalog)
        self._surveys = Surveys(self.queries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._catalog.close()

    def inventory(self, experiments: Iterable[Experiment], through: date) -> dict[str, Inventory | DataError]:
        """By experiment id."""
        experiments = list(experiments)
        self._surveys.take(experiments, through)
        return {each.id: self._attempt(each, partial(self._inventory, each, through)) for each in experiments}

    def measure_caps(self, experiment: Experiment, through: date) -> dict[str, Cap]:
        """By the name of each capped measure, except a percentile that has nothing to be measured on yet."""
        caps = _set_caps(experiment)
        with naming(self._catalog.place(experiment)):
            for name, measure in experiment.capped_measures.items():
                if measure.cap_percentile:
                    self._contents(experiment, through)
                    if cap := measure_cap(self.queries.of(experiment), experiment, measure, through):
                        caps[name] = cap
        return caps

    def read(self, requests: Iterable[Request], through: date) -> dict[str, Observations | DataError]:
        """By experiment id. Events count up to the end of `through`."""
        requests = list(requests)
        self._surveys.take([request.experiment for request in requests], through)
        results: dict[str, Observations | DataError] = {}
        by_query = defaultdict(list)
        for request in requests:
            experiment = request.experiment
            contents = self._attempt(experiment, partial(self._contents, experiment, through))
            if isinstance(contents, DataError):
                results[experiment.id] = contents
            else:
                by_query[self.queries.of(experiment)].append(request)
        for query, sharing in by_query.items():
            for batch in batches(query, sharing):
                for request, rows in answer_each(batch, partial(_count, query, through)):
                    observe = partial(self._observations, request, rows, through)
                    results[request.experiment.id] = self._attempt(request.experiment, observe)
        return results

    def check(self, experiments: Iterable[Experiment], through: date) -> dict[str, DataError | None]:
        """By id, what is wrong with each experiment's columns, or with the rows and ids of its first week."""
        problems: dict[str, DataError | None] = {}
        requests = []
        for experiment in experiments:
            problems[experiment.id] = self._attempt(experiment, partial(self._check_columns, experiment))
            if days := experiment.days_through(through)[:WEEK]:
                requests.append(Request(experiment, days[0], days[-1]))
        observed = self.read(requests, through)
        for experiment, *_ in requests:
            problems[experiment.id] = self._problem_in(experiment, observed[experiment.id])
        return problems

    def show_sql(self, requests: Iterable[Request], through: date) -> list[str]:
        """Nothing is asked of the warehouse, so columns are assumed to have their usual names and types."""
        queries = Queries(Catalog(self._project, offline=True))
        by_query = defaultdict(list)
        for request in requests:
            with naming(self._catalog.place(request.experiment)):
                by_query[queries.of(request.experiment)].append(request)
        statements = []
        for query, sharing in by_query.items():
            experiments = [request.experiment for request in sharing]
            own = [Survey([table], *days_surveyed(table, experiments, through)).sql() for table in query.tables]
            if isinstance(query, EventsQuery) and query.orders.order_id:
                days = query.event_days(sharing, through)
                own += [order_ids_sql(query.orders, *days, only_whether=first) for first in (True, False)]
            own += [query.sql(batch, through) for batch in batches(query, sharing)]
            note = f"-- Source {experiments[0].source!r}. A run adapts this to the columns and types that it finds."
            statements += [f"{note}\n{sql}" for sql in own]
        return statements

    def _attempt(self, experiment: Experiment, work: Callable[[], Answer]) -> Answer | DataError:
        try:
            return work()
        except DataError as error:
            return DataError(f"{self._catalog.place(experiment)}: {error}")

    def _check_columns(self, experiment: Experiment) -> None:
        self.queries.of(experiment).check_columns(experiment)

    def _problem_in(self, experiment: Experiment, observed: Observations | DataError) -> DataError | None:
        if isinstance(observed, DataError):
            return observed
        for table in observed.unmatched.values():
            place = self._catalog.place(experiment)
            return DataError(f"{place}: no unit id in {table} matches any exposure's; give both tables the same ids")
        return None

    def _contents(self, experiment: Experiment, through: date) -> dict[SourceTable, Contents]:
        """Raises DataError for whatever is known to be wrong before anything is counted."""
        last_day = experiment.exposed_through(through)
        if (last_day - experiment.start).days >= MAX_DAYS:
            raise DataError(f"an experiment can run for {MAX_DAYS} days at most; check its start, or set its end")
        self._check_columns(experiment)
        return self._surveys.contents(experiment, through)

    def _inventory(self, experiment: Experiment, through: date) -> Inventory:
        tables = {
            table.name: contents.days(table, *days_surveyed(table, [experiment], through))
            for table, contents in self._contents(experiment, through).items()
        }
        query, source = self.queries.of(experiment), self._project.sources[experiment.source]
        used_by = {name: tuple(table.name for table in query.tables_of(name)) for name in experiment.outcomes}
        is_cumulative = source.kind != "events" and bool(source.cumulative)
        return Inventory(tables, used_by | {EXPOSURES: (query.table.name,)}, query.has_unit_ids, is_cumulative)

    def _observations(self, request: Request, rows: list[DaySums] | DataError, through: date) -> Observations:
        if isinstance(rows, DataError):
            raise rows
        experiment = request.experiment
        query, source = self.queries.of(experiment), self._project.sources[experiment.source]
        # On later days alone, returning buyers may outnumber the new units.
        if source.kind == "units" and (request.first == experiment.start or not query.has_unit_ids):
            check_has_non_buyers(query, rows)
        unmatched = {}
        if isinstance(query, EventsQuery):
            unmatched = unmatched_tables(query, rows, experiment.start, experiment.counted_through(through))
        return Observations(
            rows,
            query.unit,
            self._skipped(experiment, through),
            caps={**request.caps, **_set_caps(experiment)},
            clustered=source.kind == "daily" and query.unit == "session" and source.unit is None,
            unmatched=unmatched,
        )

    def _skipped(self, experiment: Experiment, through: date) -> list[SkippedRows]:
        skipped = [
            part
            for table, contents in self._contents(experiment, through).items()
            for part in contents.skipped(table, experiment.id, experiment.start, experiment.counted_through(through))
            if part.day not in experiment.exclude_days
        ]
        return sorted(skipped, key=lambda part: (part.day or date.min, part.table, part.missing))


def _set_caps(experiment: Experiment) -> dict[str, Cap]:
    """Those that are given as amounts."""
    measures = experiment.capped_measures.items()
    return {name: Cap(measure.cap) for name, measure in measures if isinstance(measure.cap, float)}


def _count(query: SourceQuery, through: date, requests: Sequence[Request]) -> list[list[DaySums] | DataError]:
    if isinstance(query, EventsQuery) and query.orders.order_id:
        return read_with_order_ids(query, requests, through)
    return query.read(requests, through)
