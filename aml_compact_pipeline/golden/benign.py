"""What the subject does in each normal kind of case, the hard kinds' benign twins among them."""

from aml_compact_pipeline.golden.case import BUSINESS, CARD, DAY, PERSONAL, SUBJECT, TRANSFER, WIRE
from aml_compact_pipeline.golden.scene import PERIOD, Scene


def household(scene: Scene) -> None:
    scene.open(PERSONAL, (40, 2000))
    savings = scene.open(PERSONAL)
    for _ in range(scene.between(1, 3)):
        scene.pay(scene.between(0, PERIOD), SUBJECT, savings, scene.notes(100, 800))
    for _ in range(scene.between(3, 6)):
        scene.withdraw(scene.between(0, PERIOD), SUBJECT, scene.notes(20, 300))


def large_purchase(scene: Scene) -> None:
    """Savings or a loan pay a long-established firm, which keeps the money."""
    scene.open(PERSONAL, (60, 2400))
    hour, cents = scene.between(0, 18 * DAY), scene.dollars(9000, 95_000)
    scene.pay(hour, scene.open(), SUBJECT, cents, scene.pick((WIRE, TRANSFER)))
    scene.pay(hour + scene.between(10, 200), SUBJECT, scene.open(BUSINESS), scene.share(cents, 55, 99), WIRE)


def private_sale(scene: Scene) -> None:
    """One large cash deposit, on either side of the reporting threshold, among small ones."""
    scene.open(PERSONAL, (60, 2400))
    scene.deposit(scene.between(0, PERIOD), SUBJECT, scene.notes(6000, 19_000))
    for _ in range(scene.between(1, 4)):
        scene.deposit(scene.between(0, PERIOD), SUBJECT, scene.notes(100, 480))


def trading_firm(scene: Scene) -> None:
    """A few clients settle invoices, and a supplier is paid amounts unrelated to them."""
    scene.open(BUSINESS, (60, 2400))
    clients = [scene.open(BUSINESS) for _ in range(scene.between(2, 3))]
    supplier = scene.open(BUSINESS, (100, 4000))
    for _ in range(scene.between(3, 6)):
        cents = scene.dollars(12_000, scene.pick((20_000, 70_000)))
        scene.pay(scene.between(0, PERIOD), scene.pick(clients), SUBJECT, cents, scene.pick((WIRE, TRANSFER)))
    for _ in range(scene.between(2, 4)):
        scene.pay(scene.between(0, PERIOD), SUBJECT, supplier, scene.dollars(4000, 10_000), WIRE)


def new_customer(scene: Scene) -> None:
    """Someone who has changed banks brings their savings over, and leaves them there."""
    scene.open(PERSONAL, (3, 22))
    for _ in range(scene.between(3, 4)):
        scene.pay(scene.between(0, 12 * DAY), scene.open(), SUBJECT, scene.dollars(2500, 14_000))


def letting_agent(scene: Scene) -> None:
    """Two tenants' rent goes on to two landlords on the same day, less the same 8% fee."""
    scene.open(BUSINESS, (1500, 4000))
    for _ in range(2):
        hour, rent = scene.between(0, 25 * DAY), scene.notes(1400, 3200)
        scene.pay(hour, scene.open(PERSONAL), SUBJECT, rent)
        scene.pay(hour + scene.between(2, 9), SUBJECT, scene.open(PERSONAL), rent * 92 // 100)


def payroll(scene: Scene) -> None:
    """A fan-out: the same staff are paid the same sums at one time, twice, a fortnight apart."""
    scene.open(BUSINESS, scene.pick(((200, 200), (200, 4000))))
    wages = {scene.open(PERSONAL, (60, 4000)): scene.dollars(1100, 3400) for _ in range(scene.between(5, 9))}
    client, first = scene.open(BUSINESS), scene.between(3 * DAY, 14 * DAY)
    for payday in (first, first + 14 * DAY):
        cents = scene.share(sum(wages.values()), 110, 160)
        scene.pay(payday - scene.between(20, 70), client, SUBJECT, cents, WIRE)
        for employee, wage in wages.items():
            scene.pay(payday, SUBJECT, employee, wage)


def marketplace(scene: Scene) -> None:
    """A fan-in, then a fan-out: buyers pay by card, and each seller gets its sales less 10%, in one run."""
    scene.open(BUSINESS, (200, 200))
    sales = {scene.open(BUSINESS, (200, 4000)): 0 for _ in range(scene.between(3, 4))}
    for number, hour in enumerate(scene.first_six_days(scene.between(6, 9))):
        cents = scene.dollars(1000, 2600)
        scene.pay(hour, scene.open(PERSONAL), SUBJECT, cents, CARD)
        sales[list(sales)[number % len(sales)]] += cents
    payout = scene.between(6 * DAY + 13, 10 * DAY)
    for seller, cents in sales.items():
        scene.pay(payout, SUBJECT, seller, cents * 90 // 100)


def cash_business(scene: Scene) -> None:
    _bank_takings(scene, near_threshold=2)


def busy_cash_business(scene: Scene) -> None:
    _bank_takings(scene, near_threshold=3)


def property_purchase(scene: Scene) -> None:
    _buy_property(scene, gap=(50, 110))


def quick_property_purchase(scene: Scene) -> None:
    _buy_property(scene, gap=(3, 30))


def _bank_takings(scene: Scene, near_threshold: int) -> None:
    """Takings are banked every three days, whatever they come to: often over the reporting threshold."""
    scene.open(BUSINESS)
    takings = [scene.notes(*scene.pick(((3500, 7800), (10_200, 15_000)))) for _ in range(scene.between(2, 4))]
    takings += [scene.notes(10_200, 15_000), scene.notes(10_200, 15_000)]
    place = scene.between(0, len(takings))
    takings[place:place] = [scene.notes(8300, 9900) for _ in range(near_threshold)]
    first = scene.between(0, 4 * DAY)
    for number, cents in enumerate(takings):
        scene.deposit(first + 3 * DAY * number + scene.between(0, 3), SUBJECT, cents)
    suppliers = [scene.open(BUSINESS) for _ in range(2)]
    for _ in range(scene.between(3, 5)):
        scene.pay(scene.between(0, PERIOD), SUBJECT, scene.pick(suppliers), scene.dollars(1500, 2900))


def _buy_property(scene: Scene, gap: tuple[int, int]) -> None:
    """A chain among old accounts: lender, buyer, solicitor, seller. The buyer has paid a deposit first."""
    scene.open(PERSONAL)
    lender, solicitor, seller = scene.open(BUSINESS, (3000, 4000)), scene.open(BUSINESS), scene.open(PERSONAL)
    loan, hour = scene.notes(70_000, 240_000), scene.between(8 * DAY, 15 * DAY)
    deposit = loan // 10
    scene.pay(scene.between(0, 5 * DAY), SUBJECT, solicitor, deposit, WIRE)
    scene.pay(hour, lender, SUBJECT, loan, WIRE)
    scene.pay(hour := hour + scene.between(*gap), SUBJECT, solicitor, loan, WIRE)
    scene.pay(hour := hour + scene.between(*gap), solicitor, seller, scene.share(loan, 96, 99), WIRE)
    for cents in scene.split(deposit, 2):  # the agent's fee, and the tax
        scene.pay(hour + scene.between(1, 48), solicitor, scene.open(BUSINESS), cents)
