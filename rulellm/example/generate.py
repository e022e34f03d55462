"""Generate the example graph: an invented world of films, studios, families and towns.

These regularities are planted. A share of the facts they conclude is then withheld, so that some
true facts are missing from the graph but follow from rules that can be mined from it.

    always   married_to(X, Y) :- married_to(Y, X).
    always   sibling_of(X, Y) :- parent_of(P, X), parent_of(P, Y), X != Y.
    always   grandparent_of(X, Z) :- parent_of(X, Y), parent_of(Y, Z).
    always   lives_in(X, T) :- married_to(X, Y), lives_in(Y, T).
    always   made_in(F, C) :- produced_by(F, S), based_in(S, T), located_in(T, C).
    usually  lives_in(X, T) :- works_at(X, S), based_in(S, T).
    usually  citizen_of(X, C) :- born_in(X, T), located_in(T, C).
    usually  produced_by(F, S) :- directed(X, F), works_at(X, S).
    usually  in_language(F, L) :- made_in(F, C), official_language(C, L).

Run this file to rewrite the graph.tsv beside it.
"""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path

Fact = tuple[str, str, str]

USUALLY = 0.93
WITHHELD = 0.12
FAMILIES, SINGLES, FILMS = 30, 100, 145
DERIVABLE = (
    "citizen_of",
    "grandparent_of",
    "in_language",
    "lives_in",
    "made_in",
    "married_to",
    "produced_by",
    "sibling_of",
)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


COUNTRIES = {
    "Averland": ("Averlandic", "Larkhaven, Wrenmouth, Fallowmere, Tidecombe"),
    "Belmora": ("Belmoran", "Porto Lume, Valdessa, Santa Orla, Miravento"),
    "Corvenia": ("Corvenian", "Zelenka, Dravnik, Ostrel, Lipovar"),
    "Halvmark": ("Halvish", "Solvenes, Granhavn, Eskerby, Nordvale"),
    "Ombrelle": ("Ombrais", "Clairvanne, Belrive, Montaurel, Sauveline"),
    "Tessary": ("Tessarine", "Kirimoa, Anzuri, Halcyon Bay, Oranmar"),
}
COUNTRY_OF = {town: name for name, (_, towns) in COUNTRIES.items() for town in _names(towns)}
TOWNS = list(COUNTRY_OF)
STUDIOS = {
    "Bluefinch Pictures": "Larkhaven",
    "Tall Heron Films": "Wrenmouth",
    "Marigold Studios": "Tidecombe",
    "Lemon Grove Films": "Porto Lume",
    "Sundial Pictures": "Valdessa",
    "Red Kestrel Studios": "Zelenka",
    "Old Tram Pictures": "Dravnik",
    "Snowberry Films": "Solvenes",
    "Driftwood Studios": "Granhavn",
    "Carousel Pictures": "Clairvanne",
    "Plum Street Films": "Belrive",
    "Flying Fish Studios": "Kirimoa",
}
GENRES = _names("adventure, comedy, drama, fantasy, musical, mystery, romance, thriller")
GIVEN_NAMES = _names(
    """Ada, Alma, Amir, Anders, Anika, Arlo, Beatrix, Bruno, Calla, Caspar, Celia, Dara, Dario,
    Edith, Elio, Esme, Farah, Felix, Freya, Gideon, Greta, Hana, Hugo, Ida, Idris, Imogen, Ivo,
    Jonas, Juno, Kenji, Kira, Lena, Linus, Lucia, Malik, Matteo, Milo, Nadia, Nico, Noor, Odile,
    Omar, Oscar, Petra, Priya, Rafael, Rosa, Rufus, Sana, Silas, Talia, Theo, Una, Vera, Yara"""
)
SURNAMES = _names(
    """Abara, Alderby, Ashgrove, Bellamy, Birchall, Brandvold, Calloway, Castellan, Corrigan,
    Dalmar, Delacourt, Eastlake, Elwood, Fairlie, Farrant, Fenwick, Galvane, Greaves, Halloran,
    Hartwell, Ikeda, Ingleby, Jessop, Kestner, Kovari, Lindqvist, Lockridge, Maddern, Marchetti,
    Merriman, Nakamori, Navarre, Okoro, Orlovic, Pellerin, Penrose, Radcombe, Rahmani, Rosedale,
    Sandoval, Selwyn, Sorrel, Tamura, Thackery, Underhill, Valcourt, Varga, Westerby, Yarrow"""
)
TITLE_PATTERNS = (
    (
        "The Last, The Quiet, The Painted, The Borrowed, The Crooked, The Midnight, The Glass",
        "Orchard, Ferry, Garden, Lighthouse, Waltz, Harbour, Staircase, Meadow, Violin, Kite",
    ),
    (
        "A Song for, Letters to, Waiting for, Supper with, A Map for, Dancing with",
        "the Tide, the Moon, a Stranger, the Swallows, the Clockmaker, the North Wind",
    ),
    (
        "Paper, Winter, Copper, Distant, Velvet, Wild",
        "Lanterns, Bells, Rivers, Foxes, Skies, Sails",
    ),
    ("Salt and, Smoke and, Thunder and, Apples and", "Honey, Starlight, Silver, Clover"),
    ("Beyond the, Under the, After the", "Dunes, Willows, Snowfall, Rooftops, Carnival"),
)


@dataclass(frozen=True)
class Person:
    name: str
    birth_year: int
    home: str
    studio: str | None


class World:
    """Every true fact, built up one household and one film at a time."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.facts: set[Fact] = set()
        self.people: dict[str, Person] = {}

    def add(self, head: str, **tails: str | int) -> None:
        self.facts.update((head, relation, str(tail)) for relation, tail in tails.items())

    def usually(self, expected: str, others: Iterable[str]) -> str:
        if self.rng.random() < USUALLY:
            return expected
        return self.rng.choice([other for other in others if other != expected])

    def settle(
        self, name: str, year: int, birthplace: str, home: str, studio: str | None
    ) -> Person:
        citizenship = self.usually(COUNTRY_OF[birthplace], COUNTRIES)
        self.add(name, birth_year=year, born_in=birthplace, lives_in=home, citizen_of=citizenship)
        if studio:
            self.add(name, works_at=studio)
        self.people[name] = Person(name, year, home, studio)
        return self.people[name]

    def person(
        self, year: int, parent: Person | None = None, spouse: Person | None = None
    ) -> Person:
        rng = self.rng
        surnames = parent.name.split()[1:] if parent else SURNAMES
        names = map(" ".join, product(GIVEN_NAMES, surnames))
        name = rng.choice([name for name in names if name not in self.people])
        birthplace = parent.home if parent and rng.random() < 0.5 else rng.choice(TOWNS)
        if spouse:
            home = spouse.home
            nearby = [studio for studio, town in STUDIOS.items() if town == home]
            studio = rng.choice(nearby) if nearby and rng.random() < 0.4 else None
            self.add(name, married_to=spouse.name)
            self.add(spouse.name, married_to=name)
        else:
            studio = rng.choice(list(STUDIOS)) if rng.random() < 0.8 else None
            home = self.usually(STUDIOS[studio], TOWNS) if studio else rng.choice(TOWNS)
        return self.settle(name, year, birthplace, home, studio)

    def family(self, founder: Person, elders: tuple[Person, ...] = ()) -> None:
        """Give the founder a spouse and children, and some of those children their own."""
        rng = self.rng
        couple = (founder, self.person(founder.birth_year + rng.randint(-3, 3), spouse=founder))
        ages = rng.sample(range(24, 33), rng.choice((1, 2, 2, 3)))
        children = [self.person(founder.birth_year + age, parent=founder) for age in ages]
        for parent, child in product(couple, children):
            self.add(parent.name, parent_of=child.name)
        for elder, child in product(elders, children):
            self.add(elder.name, grandparent_of=child.name)
        for child, sibling in permutations(children, 2):
            self.add(child.name, sibling_of=sibling.name)
        for child in children:
            if not elders and rng.random() < 0.5:
                self.family(child, couple)

    def film(self, title: str, year: int, director: Person, writer: Person, studio: str) -> None:
        country = COUNTRY_OF[STUDIOS[studio]]
        language = self.usually(COUNTRIES[country][0], (name for name, _ in COUNTRIES.values()))
        self.add(title, release_year=year, genre=self.rng.choice(GENRES), produced_by=studio)
        self.add(title, made_in=country, in_language=language)
        self.add(director.name, directed=title)
        self.add(writer.name, wrote=title)


def _active(people: list[Person], year: int) -> list[Person]:
    return [person for person in people if 22 <= year - person.birth_year <= 72]


def _build(rng: random.Random) -> set[Fact]:
    world = World(rng)
    for country, (language, _) in COUNTRIES.items():
        world.add(country, official_language=language)
    for town, country in COUNTRY_OF.items():
        world.add(town, located_in=country)
    for studio, town in STUDIOS.items():
        world.add(studio, based_in=town, founding_year=rng.randint(1925, 1984))
    for _ in range(FAMILIES):
        world.family(world.person(rng.randint(1934, 1942)))
    for _ in range(SINGLES):
        world.person(rng.randint(1950, 1999))

    staff = [person for person in world.people.values() if person.studio]
    rng.shuffle(staff)
    directors, writers, actors = staff[:40], staff[40:85], staff[85:]
    titles = [
        " ".join(parts)
        for starts, ends in TITLE_PATTERNS
        for parts in product(_names(starts), _names(ends))
    ]
    years = {title: rng.randint(1990, 2024) for title in rng.sample(titles, FILMS)}
    for title, year in years.items():
        director = rng.choice(_active(directors, year))
        writer = director if rng.random() < 0.2 else rng.choice(_active(writers, year))
        assert director.studio
        world.film(title, year, director, writer, world.usually(director.studio, STUDIOS))

    # The people and films that the documentation uses.
    studio = "Bluefinch Pictures"
    jo = world.settle("Jo Park", 1976, "Wrenmouth", STUDIOS[studio], studio)
    mara = world.settle("Mara Quill", 1984, "Valdessa", STUDIOS[studio], studio)
    first, second = rng.sample(_active(writers, 2009), 2)
    for title, year, writer in (
        ("Low Water", 2009, first),
        ("Ember", 2016, mara),
        ("The Cartographer's Daughter", 2021, second),
    ):
        world.film(title, year, jo, writer, studio)
        years[title] = year

    for title, year in years.items():
        for actor in rng.sample(_active(actors, year), rng.randint(2, 4)):
            world.add(actor.name, acted_in=title)
    return world.facts


def generate(seed: int = 0) -> tuple[list[Fact], list[Fact]]:
    """Return the stated facts and the true but withheld ones, each sorted."""
    rng = random.Random(seed)
    facts = _build(rng)
    withheld = {("Mara Quill", "lives_in", STUDIOS["Bluefinch Pictures"])}
    for head, relation, tail in sorted(facts):
        if relation not in DERIVABLE or head in ("Jo Park", "Mara Quill", "Ember"):
            continue
        # One direction of a symmetric fact always stays, so that the other can be inferred.
        if rng.random() < WITHHELD and (tail, relation, head) not in withheld:
            withheld.add((head, relation, tail))
    return sorted(facts - withheld), sorted(withheld)


if __name__ == "__main__":
    rows = "".join("\t".join(fact) + "\n" for fact in generate()[0])
    Path(__file__).with_name("graph.tsv").write_text(rows, encoding="utf-8", newline="\n")
