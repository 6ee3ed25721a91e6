"""The unit of a case: what one row of a ledger is. A stage asks the unit, and never tests its name."""

from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator


class Unit(str):
    """As text, a unit is its name, such as `transfer`. That is how it is stored and printed.

    Three parts do a unit's work. Each is named as `module:member`, and lies in the package of the stage that
    loads it. So no stage imports a later one, and a command loads no part that it does not run.
    """

    divider: str
    """Gives each row its partition: `(ledger, settings) -> Division`."""
    features: str
    """Gives the columns that models read: `(ledger, settings, wanted, span) -> Computed`."""
    writer: str
    """Writes a case's graph text: a subclass of `contexts.writers.Writer`."""
    partition_method: str | None = None
    """What `partitions.method=auto` means. With None, the order of the file decides."""

    is_payment = False
    """A row is one payment between two accounts. The pool, time slices and networks need that."""
    by_period = False
    """A row sums up a party's payments in a period. `Subjects.of` then reads the ledger."""
    has_party = True
    """Rows belong to accounts or customers, so cases of one party go together."""
    dated = True
    """Times are dates, and not mere steps."""
    holds_accounts = False
    """A party may have several accounts."""
    labelled_only = False
    """The task is to judge the rows that have a label, unless a review or a limit asks about all of them."""
    has_readers = False
    """Whether a release has the baselines `reader` and `pair_reader`, which read a target transfer."""

    shows: str
    """What the card says that a context holds. `shows_until` is where one ends that shows only the past."""
    shows_until = "the target's time"

    @property
    def has_payments(self) -> bool:
        """Its ledger holds payments between accounts, which the tools can read."""
        return self.is_payment or self.by_period

    @property
    def subject(self) -> str:
        """What a prompt calls the thing that it asks about."""
        return str(self)


class TransferUnit(Unit):
    """One payment, among the payments around it."""

    divider = "partitions.division:by_rows"
    features = "features.slices:transfer_features"
    writer = "contexts.transfer_writer:TransferWriter"
    is_payment = has_readers = True
    shows = "The transfers that bear most on the target"


class NodeUnit(Unit):
    """A transaction that is a node of a graph with features of its own, as in Elliptic."""

    divider = "partitions.division:by_rows"
    features = "features.slices:own_features"
    writer = "contexts.node_writer:NodeWriter"
    partition_method = "steps"
    has_party = dated = False
    labelled_only = True
    shows = "The nodes around the target"
    subject = "transaction"


class AccountUnit(Unit):
    """An account in a month, a week or the whole span of the data."""

    divider = "partitions.division:by_periods"
    features = "features.periods:period_features"
    writer = "contexts.period_writer:PeriodWriter"
    partition_method = "time"
    by_period = True
    shows = "The period's activity against earlier ones, its largest transfers and their counterparties"
    shows_until = "the period's end"


class CustomerUnit(AccountUnit):
    """The same for all the accounts of one customer."""

    holds_accounts = True


TRANSFER, NODE = TransferUnit("transfer"), NodeUnit("node")
UNITS = {str(unit): unit for unit in (TRANSFER, NODE, AccountUnit("account"), CustomerUnit("customer"))}
# The golden set's case is an account in a small made-up graph. It has no period, and no stage builds it.
GOLDEN_ACCOUNT = Unit("account")


def load_part(name: str) -> Any:
    """A unit's `divider`, `features` or `writer`."""
    return resolve_name(f"aml_compact_pipeline.{name}")


def _named(name: object) -> Unit:
    if isinstance(name, Unit):
        return name
    if not isinstance(name, str) or name not in UNITS:
        raise ValueError(f"The unit must be one of {', '.join(UNITS)}.")
    return UNITS[name]


StoredUnit = Annotated[Unit, PlainValidator(_named), PlainSerializer(str, return_type=str)]
"""A field of a model that holds a unit, and stores its name."""
