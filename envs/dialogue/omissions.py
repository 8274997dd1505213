"""An account of what a corpus file holds that is not learned from."""

from collections import Counter
from dataclasses import dataclass, field

_MOST_NAMES = 20


@dataclass
class Omissions:
    counts: Counter[str] = field(default_factory=Counter)
    """By kind, such as "titles"."""
    fields: set[str] = field(default_factory=set)
    """The names of the columns, or of the JSON keys, that were not read."""

    def describe(self) -> str:
        """As in `titles (3), the fields 'rating'`. It is empty if nothing was left out."""
        parts = [f"{kind} ({count:,})" for kind, count in self.counts.items() if count]
        if self.fields:
            names = [repr(name[:40]) for name in sorted(self.fields)[:_MOST_NAMES]]
            if len(self.fields) > _MOST_NAMES:
                names.append(f"{len(self.fields) - _MOST_NAMES:,} more")
            parts.append(f"the fields {', '.join(names)}")
        return ", ".join(parts)
