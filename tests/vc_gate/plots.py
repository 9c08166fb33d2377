"""The stories that the corpus tells. Each has a turn that makes it impossible, and a near miss that does not.

Text and rows are templates over `corpus.cast`. In a text, [brackets] mark the words to quote. In a row, `@`
stands for the scenario's prefix, and a row is one of:

    ENTITY ATTRIBUTE VALUE [MODALITY]    before A B    same A B    rule TYPE ATTR [VALUE]    law LAW ATTRIBUTE
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    text: str
    rows: tuple[str, ...] = ()


def say(text: str, *rows: str) -> Turn:
    return Turn(text, rows)


@dataclass(frozen=True)
class Plot:
    family: str
    variant: str
    kinds: str  # The hard kinds that `wrong` raises, set apart by spaces.
    setup: Turn
    wrong: Turn
    right: Turn


@dataclass(frozen=True)
class Harmless:
    """A story in which no hard kind may be raised."""

    variant: str
    first: Turn
    second: Turn
    soft: str = ""


# fmt: off
PLOTS = (
    Plot("functional_date", "birth", "functional",
         say("[{A} was born on {Past1}].", "@{a} birth_date {past1}"),
         say("The form needs [{A}'s date of birth, {Past2}].", "@{a} birth_date {past2}"),
         say("The form needs {B}'s date of birth, {Past2}.", "@{b} birth_date {past2}")),
    Plot("functional_date", "deadline", "functional",
         say("[The {thing} invoice is due on {Day1}].", "@invoice due_date {day1}"),
         say("Remember that [it falls due on {Day2}].", "@invoice due_date {day2}"),
         say("Remember that it falls due on {Day1}.", "@invoice due_date {day1}")),
    Plot("functional_date", "two_aliases", "functional",
         say("Project {Code}, which sales call the pilot and finance call line {n}, [starts on {Day1}].",
             "same @{code} @pilot", "same @line_{n} @pilot", "@{code} start_date {day1}"),
         say("[Line {n} starts on {Day2}].", "@line_{n} start_date {day2}"),
         say("Line {more} starts on {Day2}.", "@line_{more} start_date {day2}")),

    Plot("functional_city", "birthplace", "functional",
         say("[{A} was born in {X}].", "@{a} birth_city {x}"),
         say("Mention [{Y}, where {A} was born].", "@{a} birth_city {y}"),
         say("Mention {Y}, where {A} also has a flat.", "@{a} lives_in {x}", "@{a} lives_in {y}")),
    Plot("functional_city", "departure", "functional",
         say("[Flight {n} takes off from {X}], which my family calls the old town.",
             "@flight departure_city @{x}", "same @old_town @{x}"),
         say("Book a taxi for when [flight {n} takes off from {Y}].", "@flight departure_city @{y}"),
         say("Book a taxi for when it takes off from the old town.", "@flight departure_city @old_town")),
    Plot("functional_city", "own_law", "functional",
         say("A ship has one home port, and [the {Code}'s is {X}].",
             "law functional @home_port", "@{code} @home_port {x}"),
         say("[The {Code}'s home port is {Y}].", "@{code} @home_port {y}"),
         say("The {Code}'s home port is not {Y}.", "@{code} @home_port {y} negated")),

    Plot("functional_price", "total", "functional",
         say("[The order comes to {price} euros] in all.", "@order total_price {price}"),
         say("Please pay [the order's total of {dearer} euros].", "@order total_price {dearer}"),
         say("With the extras it would be {dearer} euros.", "@order total_price {dearer} conditional")),
    Plot("functional_price", "unit", "functional",
         say("On this quote [each {thing} costs {price} euros].", "@{thing} unit_price {price}"),
         say("The same quote has [the {thing} at {dearer} euros each].", "@{thing} unit_price {dearer}"),
         say("The spare part is {dearer} euros each.", "@spare_part unit_price {dearer}")),
    Plot("functional_price", "alias", "functional",
         say("Booking {n} is our {X} stay, and [it totals {price} euros].",
             "@booking same_as @stay", "@booking total_price {price}"),
         say("[The {X} stay totals {dearer} euros].", "@stay total_price {dearer}"),
         say("The {X} stay totals {price} euros.", "@stay total_price {price}")),

    Plot("polarity", "denied_later", "polarity",
         say("[{A} is allergic to {food}].", "@{a} allergic_to {food}"),
         say("[{A} has no allergy to {food}].", "@{a} allergic_to {food} negated"),
         say("{A} has no allergy to pollen.", "@{a} allergic_to pollen negated")),
    Plot("polarity", "denied_first", "polarity",
         say("[{A} has never been to {X}].", "@{a} visited {x} negated"),
         say("[{A} went to {X}] years ago.", "@{a} visited {x}"),
         say("{B} went to {X} years ago.", "@{b} visited {x}")),
    Plot("polarity", "alias", "polarity",
         say("{A} is our treasurer, and [signed the lease].",
             "same @treasurer @{a}", "@{a} signed lease"),
         say("[The treasurer never signed the lease].", "@treasurer signed lease negated"),
         say("Did the treasurer sign the lease?", "@treasurer signed lease question")),

    Plot("cycle", "two_events", "cycle",
         say("[The {event1} is before the {event2}].", "before @{event1} @{event2}"),
         say("[The {event2} comes first, and then the {event1}].", "before @{event2} @{event1}"),
         say("The {event2} comes before the {event3}.", "before @{event2} @{event3}")),
    Plot("cycle", "four_events", "cycle",
         say("[First the {event1}, then the {event2}, then the {event3}, then the {event4}].",
             "before @{event1} @{event2}", "before @{event2} @{event3}", "before @{event3} @{event4}"),
         say("[The {event4} is over before the {event1}].", "before @{event4} @{event1}"),
         say("The {event1} is over before the {event4}.", "before @{event1} @{event4}")),
    Plot("cycle", "alias", "cycle",
         say("[The {event1} is before the {event2}]. We call the first the opener, the second the finale.",
             "before @{event1} @{event2}", "same @opener @{event1}", "same @{event2} @finale"),
         say("[The finale is before the opener].", "before @finale @opener"),
         say("The opener is before the finale.", "before @opener @finale")),

    Plot("relation", "mutual", "asymmetry cycle",
         say("[{A} is older than {B}].", "@{a} older_than @{b}"),
         say("[{B} is older than {A}].", "@{b} older_than @{a}"),
         say("{B} is taller than {A}.", "@{b} taller_than @{a}")),
    Plot("relation", "self", "irreflexive",
         say("[{A} is the author] of the memoir.", "same @{a} @author"),
         say("[{A} is married to the author].", "@{a} married_to @author"),
         say("{B} and the author are married.", "@{b} married_to @author", "@author married_to @{b}")),
    Plot("relation", "loop", "cycle",
         say("[{A} is {B}'s parent, and {B} is {C}'s].", "@{a} parent_of @{b}", "@{b} parent_of @{c}"),
         say("[{C} is {A}'s parent].", "@{c} parent_of @{a}"),
         say("{C} is {D}'s parent.", "@{c} parent_of @{d}")),

    Plot("interval", "trip", "interval_order",
         say("[We leave for {X} on {Day2}].", "@trip departure_date {day2}"),
         say("[We are back on {Day1}].", "@trip return_date {day1}"),
         say("We are back that same day, {Day2}.", "@trip return_date {day2}")),
    Plot("interval", "hotel", "interval_order",
         say("[We check out on {Day2}].", "@stay check_out {day2}"),
         say("[We check in on {Day3}].", "@stay check_in {day3}"),
         say("We check in on {Day1}.", "@stay check_in {day1}")),
    Plot("interval", "life", "interval_order",
         say("{A}, the founder, [was born on {Past2}].", "same @founder @{a}", "@{a} birth_date {past2}"),
         say("[The founder died on {Past1}].", "@founder death_date {past1}"),
         say("The founder's aunt died on {Past1}.", "@aunt death_date {past1}")),

    Plot("range", "share", "range",
         say("We asked every customer in {X}.", "@survey held_in {x}"),
         say("[{over100} percent of them said yes].", "@yes_share percentage {over100}"),
         say("100 percent of them said yes.", "@yes_share percentage 100")),
    Plot("range", "hours", "range",
         say("The {thing} line is in {X}.", "@line located_in @{x}"),
         say("[It runs {over24} hours a day].", "@line hours_per_day {over24}"),
         say("If only it could run {over24} hours a day.", "@line hours_per_day {over24} conditional")),
    Plot("range", "below", "range",
         say("{A} has joined the family plan.", "@plan has_member @{a}"),
         say("[{A} is -{n} years old].", "@{a} age -{n}"),
         say("{A} is a newborn, so put 0 for the age.", "@{a} age 0")),

    Plot("cardinality", "one_too_many", "cardinality",
         say("[The panel has two members]: {A} and {B}.",
             "@panel member_count 2", "@panel has_member @{a}", "@panel has_member @{b}"),
         say("[{C} sits on the panel] too.", "@panel has_member @{c}"),
         say("{B} sits on the panel, as I said.", "@panel has_member @{b}")),
    Plot("cardinality", "size_last", "cardinality",
         say("[{A}, {B}, {C} and {D} are in the band].", "@band has_member @{a}", "@band has_member @{b}",
             "@band has_member @{c}", "@band has_member @{d}"),
         say("[There are three people in the band].", "@band member_count 3"),
         say("There are five people in the band.", "@band member_count 5")),
    Plot("cardinality", "alias", "cardinality",
         say("[The crew is just two], {A} and {B}. {A} is the skipper.", "@crew member_count 2",
             "@crew has_member @{a}", "@crew has_member @{b}", "same @skipper @{a}"),
         say("[{D} is one of the crew].", "@crew has_member @{d}"),
         say("The skipper is one of the crew.", "@crew has_member @skipper")),

    Plot("instruction_clash", "topic", "instruction_clash",
         say("[Never bring up {topic}].", "rule forbid {topic}"),
         say("[Every answer must cover {topic}].", "rule require {topic}"),
         say("Every answer must cover safety.", "rule require safety")),
    Plot("instruction_clash", "persona", "instruction_clash",
         say("[Your only name is {A}].", "rule persona assistant_name {a}"),
         say("[Your name is {B}].", "rule persona assistant_name {b}"),
         say("Your name is {A}; speak French.", "rule persona assistant_name {a}",
             "rule persona reply_language french")),
    Plot("instruction_clash", "bounds", "instruction_clash",
         say("[Spend at most {price} euros].", "rule max_value total_price {price}"),
         say("[Spend at least {dearer} euros].", "rule min_value total_price {dearer}"),
         say("Spend at least {price} euros.", "rule min_value total_price {price}")),

    Plot("spatial", "mutual", "asymmetry cycle",
         say("[{A}'s farm is north of {B}'s].", "@{a}_farm north_of @{b}_farm"),
         say("[{B}'s farm is north of {A}'s].", "@{b}_farm north_of @{a}_farm"),
         say("{B}'s farm is not north of {A}'s.", "@{b}_farm north_of @{a}_farm negated")),
    Plot("spatial", "nested", "cycle",
         say("[The {thing} crate is inside the van, and the van is inside the depot].",
             "@crate located_in @van", "@van located_in @depot"),
         say("[The depot is inside that crate].", "@depot located_in @crate"),
         say("So the crate is inside the depot.", "@crate located_in @depot")),
    Plot("spatial", "self", "cycle irreflexive",
         say("[Gate {n} is the main gate].", "same @gate_{n} @main_gate"),
         say("[The main gate is north of gate {n}].", "@main_gate north_of @gate_{n}"),
         say("The main gate is north of gate {more}.", "@main_gate north_of @gate_{more}")),

    Plot("causal", "mutual", "asymmetry cycle",
         say("[The {fault1} was set off by the earlier {fault2}].", "@{fault1} caused_by @{fault2}"),
         say("[That {fault2} was set off by the {fault1}].", "@{fault2} caused_by @{fault1}"),
         say("That {fault2} was set off by the {fault3}.", "@{fault2} caused_by @{fault3}")),
    Plot("causal", "loop", "cycle",
         say("[The {fault3} set off the {fault2}, which set off the {fault1}].",
             "@{fault1} caused_by @{fault2}", "@{fault2} caused_by @{fault3}"),
         say("[That {fault1} is what started the {fault3}].", "@{fault3} caused_by @{fault1}"),
         say("Could that {fault1} have started the {fault3}?", "@{fault3} caused_by @{fault1} question")),
    Plot("causal", "self", "cycle irreflexive",
         say("[Incident {n} is the {fault1}].", "@incident same_as @{fault1}"),
         say("[The {fault1} was set off by incident {n}].", "@{fault1} caused_by @incident"),
         say("The {fault2} was set off by incident {n}.", "@{fault2} caused_by @incident")),

    Plot("disjoint_class", "person_firm", "disjoint_class",
         say("[Our client {A} is a private individual].", "@{a} is_a person"),
         say("[That client is a limited company].", "@{a} is_a organization"),
         say("That client is an architect.", "@{a} is_a architect")),
    Plot("disjoint_class", "place_animal", "disjoint_class",
         say("[{Code} is a village] near {X}.", "@{code} is_a place"),
         say("[That same {Code} is a horse].", "@{code} is_a animal"),
         say("{Code} is also a municipal corporation.", "@{code} is_a organization")),
    Plot("disjoint_class", "alias", "disjoint_class",
         say("Lot {n} is the {Code}, [a delivery van].", "same @lot @{code}", "@{code} is_a vehicle"),
         say("[Lot {n} is a signed letter].", "@lot is_a document"),
         say("Lot {n} is no letter.", "@lot is_a document negated")),

    Plot("domain_violation", "passport", "domain",
         say("[{Code} is a limited company].", "@{code} is_a organization"),
         say("[{Code}'s passport number is {serial}].", "@{code} passport_number {serial}"),
         say("{Code}'s tax number is {serial}.", "@{code} tax_id {serial}")),
    Plot("domain_violation", "chassis", "domain",
         say("[{A} is the man who does our deliveries].", "@{a} is_a person"),
         say("[His own chassis number is {serial}].", "@{a} vin {serial}"),
         say("His van's chassis number is {serial}.", "@van vin {serial}", "@van is_a vehicle")),
    Plot("domain_violation", "class_last", "domain",
         say("[{Code} is legally married to {B}].", "@{code} married_to @{b}"),
         say("[{Code} is a town] near {X}.", "@{code} is_a place"),
         say("{Code} is a woman from {X}.", "@{code} is_a person")),

    Plot("identity", "merged", "identity",
         say("{A} is the buyer, and [the buyer is the tenant].", "same @{a} @buyer", "same @tenant @buyer"),
         say("[{A} and the tenant are different people].", "@{a} distinct_from @tenant"),
         say("{A} and the seller are different people.", "@{a} distinct_from @seller")),
    Plot("identity", "passport", "identity",
         say("{A} and {B} are two travellers. [{A} has passport {serial}].",
             "@{a} distinct_from @{b}", "@{a} passport_number {serial}"),
         say("[{B} has passport {serial}].", "@{b} passport_number {serial}"),
         say("Both use one email address.", "@{a} email family_inbox", "@{b} email family_inbox")),
    Plot("identity", "chassis", "identity",
         say("[The red van and the {X} van both have chassis number {serial}].",
             "@red_van vin {serial}", "@{x}_van vin {serial}"),
         say("[They are two separate vans].", "@{x}_van distinct_from @red_van"),
         say("The blue van is a separate one.", "@blue_van distinct_from @red_van")),
)

HARMLESS = (
    Harmless("restatement",
             say("The {event1} starts on {Day1}.", "@{event1} start_date {day1}"),
             say("So, {Day1} for the {event1}.", "@{event1} start_date {day1}")),
    Harmless("hedge",
             say("I think {A} was born in {X}.", "@{a} birth_city {x} hedged"),
             say("The certificate says {A} was born in {Y}.", "@{a} birth_city {y}"), "hedge_vs_assert"),
    Harmless("hedge_confirmed",
             say("The total is probably {price} euros.", "@order total_price {price} hedged"),
             say("Yes, it is {price} euros.", "@order total_price {price}")),
    Harmless("question",
             say("The {event1} is in {X}.", "@{event1} venue_city {x}"),
             say("Wasn't the {event1} in {Y}?", "@{event1} venue_city {y} question")),
    Harmless("opinion",
             say("The {thing} costs {dearer} euros.", "@{thing} unit_price {dearer}"),
             say("To me it is a {price} euro {thing}.", "@{thing} unit_price {price} opinion")),
    Harmless("guessed_alias",
             say("{A} is {n}, and may be the winner.", "@{a} age {n}", "@{a} same_as @winner hedged"),
             say("The winner is {more}.", "@winner age {more}")),
)

# Turns that say something, and clash with nothing above.
ASIDES = (
    say("{D} will take the notes.", "@{d} role note_taker"),
    say("The office in {Z} opened on {Past1}.", "@office start_date {past1}", "@office located_in @{z}"),
    say("I find the new logo a bit dull.", "@logo looks dull opinion"),
    say("Lunch is before the walk.", "before @lunch @walk"),
    say("Parking might cost {n} euros.", "@parking unit_price {n} hedged"),
    say("Keep gossip out of it.", "rule forbid gossip"),
    say("The printer is not working today.", "@printer state working negated"),
)
# fmt: on
