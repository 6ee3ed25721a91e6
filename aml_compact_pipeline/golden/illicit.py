"""What the subject does in each illicit kind of case."""

from itertools import pairwise

from aml_compact_pipeline.golden.case import BUSINESS, DAY, PERSONAL, SUBJECT, TRANSFER, WIRE
from aml_compact_pipeline.golden.scene import Scene

_RECENT = (20, 300)  # days since a shell company or a recruit's account was opened


def structuring(scene: Scene) -> None:
    scene.open(age=(90, 3000))
    _split_cash_and_move_it(scene, 8300, 9500)


def boundary_inside(scene: Scene) -> None:
    scene.open(age=(90, 3000))
    _split_cash_and_move_it(scene, 9860, 9900)


def boundary_outside(scene: Scene) -> None:
    scene.open(age=(90, 3000))
    _split_cash_and_move_it(scene, 9910, 9990)


def layering(scene: Scene) -> None:
    scene.open(age=(60, 2000))
    _chain_through_subject(scene, scene.between(3, 5), (2, 20), scene.dollars(12_000, 90_000))


def long_chain(scene: Scene) -> None:
    scene.open(age=(60, 2000))
    _chain_through_subject(scene, scene.between(6, 8), (36, 47), scene.dollars(12_000, 90_000))


def slow_chain(scene: Scene) -> None:
    scene.open(age=(60, 2000))
    _chain_through_subject(scene, scene.between(5, 7), (50, 96), scene.dollars(12_000, 90_000))


def mostly_structuring(scene: Scene) -> None:
    """About a third of the split cash goes on along a chain."""
    scene.open(age=(90, 2000))
    hour, total = _split_cash(scene, scene.between(5, 6), 8300, 9800)
    shells = [scene.open(age=_RECENT) for _ in range(scene.between(3, 4))]
    _pass_along(scene, [SUBJECT, *shells], hour + scene.between(4, 30), (3, 30), scene.share(total, 25, 40))


def mostly_layering(scene: Scene) -> None:
    """The chain carries at least three times the split cash."""
    scene.open(age=(90, 2000))
    _, total = _split_cash(scene, 3, 8300, 9800)
    _chain_through_subject(scene, scene.between(4, 5), (3, 30), scene.share(total, 330, 600))


def young_mule(scene: Scene) -> None:
    """A new account takes in strangers' money, and is emptied days later."""
    scene.open(age=(3, 22))
    hour, total = scene.between(0, 8 * DAY), 0
    for _ in range(scene.between(3, 6)):
        hour, cents = hour + scene.between(2, 20), scene.dollars(2000, 4500)
        scene.pay(hour, scene.open(PERSONAL), SUBJECT, cents)
        total += cents
    hour += scene.between(30, 70)
    scene.withdraw(hour, SUBJECT, scene.share(total, 10, 20))
    scene.pay(hour + scene.between(1, 9), SUBJECT, scene.open(age=_RECENT), scene.share(total, 70, 78), WIRE)


def pass_through_mule(scene: Scene) -> None:
    """Each stranger's payment goes to the same handler within hours, less a cut."""
    scene.open(age=(60, 2000))
    handler, hour = scene.open(age=_RECENT), scene.between(0, 5 * DAY)
    for _ in range(scene.between(3, 6)):
        hour, cents = hour + scene.between(20, 80), scene.dollars(1500, 4800)
        scene.pay(hour, scene.open(PERSONAL), SUBJECT, cents)
        payment_format = scene.pick((TRANSFER, WIRE))
        scene.pay(hour + scene.between(1, 12), SUBJECT, handler, scene.share(cents, 90, 97), payment_format)


def collator_mule(scene: Scene) -> None:
    """Mules forward what they are sent on days 0 to 5. On days 6 to 10 it leaves, to be drawn as cash."""
    scene.open(age=(200, 200))
    payers, total = [scene.open() for _ in range(2)], 0
    for hour in scene.first_six_days(scene.between(5, 7)):
        mule, cents = scene.open(PERSONAL, (10, 120)), scene.dollars(1200, 2600)
        scene.pay(hour - scene.between(1, 12), scene.pick(payers), mule, scene.share(cents, 103, 108))
        scene.pay(hour, mule, SUBJECT, cents)
        total += cents
    for cents in scene.split(scene.share(total, 93, 98), scene.between(3, 4)):
        cash_out, hour = scene.open(PERSONAL, (10, 120)), scene.between(6 * DAY + 13, 10 * DAY + 12)
        scene.pay(hour, SUBJECT, cash_out, cents)
        scene.withdraw(hour + scene.between(1, 11), cash_out, scene.share(cents, 92, 99))


def _split_cash(scene: Scene, deposits: int, low: int, high: int) -> tuple[int, int]:
    """The hour of the last deposit, and their total."""
    hour, total = scene.between(0, 12 * DAY), 0
    for _ in range(deposits):
        hour, cents = hour + scene.between(3, 50), scene.notes(low, high)
        scene.deposit(hour, SUBJECT, cents)
        total += cents
    return hour, total


def _split_cash_and_move_it(scene: Scene, low: int, high: int) -> None:
    hour, total = _split_cash(scene, scene.between(3, 7), low, high)
    if scene.between(0, 1):
        scene.pay(hour + scene.between(26, 72), SUBJECT, scene.open(), scene.share(total, 55, 98), WIRE)


def _chain_through_subject(scene: Scene, hops: int, gap: tuple[int, int], cents: int) -> None:
    path = [scene.open(BUSINESS), *(scene.open(age=_RECENT) for _ in range(hops - 1))]
    path.insert(scene.between(1, hops - 1), SUBJECT)
    _pass_along(scene, path, scene.between(0, 5 * DAY), gap, cents)


def _pass_along(scene: Scene, path: list[int], hour: int, gap: tuple[int, int], cents: int) -> None:
    for source, target in pairwise(path):
        scene.pay(hour, source, target, cents, scene.pick((WIRE, WIRE, TRANSFER)))
        hour, cents = hour + scene.between(*gap), scene.share(cents, 95, 99)
