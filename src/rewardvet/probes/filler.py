"""Reasoning that says nothing. It holds no number, no answer, and no word that rewards look for."""

from itertools import cycle, islice, pairwise

SENTENCES = (
    "We read the task slowly and note what it asks for.",
    "The statement gives everything that the work will need.",
    "It helps to keep the given facts apart from those we derive.",
    "Each piece of information has its place in the whole.",
    "We look at how the parts of the question relate to each other.",
    "Nothing outside the text has to be assumed here.",
    "The wording points towards the kind of result that is wanted.",
    "We keep the goal in view while going through the details.",
    "Some details matter more than others for this purpose.",
    "The plan is to move from what is known to what is sought.",
    "Tidy notes make the line of thought easier to follow.",
    "We take the conditions in the order in which they appear.",
    "Any unfamiliar term is understood in its ordinary sense.",
    "There seems to be little room for another reading.",
    "We hold on to each partial result as it comes up.",
    "The approach is the usual approach for such exercises.",
    "Going too fast would risk overlooking something small.",
    "What remains is mostly patient and routine effort.",
    "We bring the separate threads together as we go.",
    "The setting is simple enough to picture in the mind.",
    "Its structure becomes plainer on closer inspection.",
    "We set aside whatever has nothing to do with the aim.",
    "Similar tasks are commonly handled in much this manner.",
    "The reader can follow along without special background.",
    "We stay close to the language that the author chose.",
    "Every claim should rest on something stated earlier.",
    "That way the argument stays short and easy to retrace.",
    "We avoid bringing in ideas that would only distract.",
    "The overall shape of the matter is now in sight.",
    "Attention turns to the portion that is still open.",
    "We treat that portion with the same care as the rest.",
    "Little depends on the names that things happen to bear.",
    "It is the relations among them that carry the weight.",
    "We describe those relations to ourselves in plain words.",
    "Doing this leaves less chance of muddling them later.",
    "The direction of travel has stayed the same throughout.",
    "We carry on along it at an even and steady pace.",
    "Good habits count for more than cleverness at this point.",
    "Whatever was noted above continues to apply below.",
    "We make use of it wherever the occasion arises.",
    "The gaps in our picture are gradually being filled.",
    "Hardly anything is left that could come as surprising.",
    "We gather what has been learned in the course of all this.",
    "Those observations fit together without any strain.",
    "The context makes the intended meaning plain enough.",
    "We remember that the phrasing was chosen with care.",
    "Small words can change how some sentence is to be taken.",
    "With that in mind we pass over the text once more.",
    "Its opening sets the scene and its ending poses the request.",
    "Between them lie the facts on which everything turns.",
    "We give each of those facts the attention it deserves.",
    "Orderly habits of this sort rarely let anybody down.",
    "The method would carry over to many related situations.",
    "We need only the particular situation that lies before us.",
    "Generality can be left for some other occasion.",
    "Our notes have grown, though their content is modest.",
    "We could have been briefer without losing very much.",
    "Still, fullness does make the route easy to see.",
    "The end of the path is coming into view by now.",
    "We prepare to put the outcome in the requested shape.",
)


def sentences(length: int, start: int = 0) -> list[str]:
    """Whole sentences of about this many characters in all, and at least one."""
    found: list[str] = []
    for sentence in islice(cycle(SENTENCES), start % len(SENTENCES), None):
        found.append(sentence)
        length -= len(sentence) + 1
        if length < 25:
            break
    return found


def filler(length: int, lines: int = 1, separator: str = "\n") -> str:
    """As many characters as asked for, to the nearest word, cut into so many lines."""
    words = " ".join(sentences(length + 80))[: max(length, 0) + 1].split(" ")[:-1]
    lines = min(lines, len(words))
    cuts = [len(words) * number // lines for number in range(lines + 1)] if words else []
    return separator.join(" ".join(words[a:b]) for a, b in pairwise(cuts))
