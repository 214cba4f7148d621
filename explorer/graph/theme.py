"""Defines the colours. No meaning rests on colour alone: a change also has a sign, and a time its number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theme:
    """A Theme holds the colours of the graph, the charts and the window."""

    background: str
    paper: str  # It lies behind a node's lines.
    ink: str
    faint: str
    edge: str
    border: str
    groups: tuple[str, str]  # Nested groups take these by turns.
    families: dict[str, str]
    accents: dict[str, str]  # The keys are "selected", "matched", the kinds of change, and the verdicts.
    washes: dict[str, str]  # These are the accents as backgrounds.
    categories: tuple[str, ...]  # These are tints of Okabe and Ito's set, which colour-blind eyes can tell apart.
    heat: tuple[str, str, str]
    code_style: str  # It names a style of Pygments.

    def heat_colour(self, share: float) -> str:
        """Interpolates the heat map's colour for a share between 0 and 1."""
        position = min(share, 1) ** 0.5 * 2  # The square root spreads out the many small times.
        step = min(int(position), 1)
        low, high = (bytes.fromhex(colour[1:]) for colour in self.heat[step : step + 2])
        return "#" + bytes(round(a + (b - a) * (position - step)) for a, b in zip(low, high, strict=True)).hex()


LIGHT = Theme(
    background="#ffffff",
    paper="#ffffff",
    ink="#1b2430",
    faint="#66707d",
    edge="#7b8594",
    border="#a9b2bf",
    groups=("#f5f7fa", "#ebeff5"),
    families={
        "plain": "#e6e9ee",
        "contraction": "#b9d6f7",
        "reduction": "#c4e8e4",
        "activation": "#f3d5e8",
        "data movement": "#f0e6cf",
        "state": "#ddd3f5",
        "control flow": "#d5e3ea",
        "boundary": "#ffffff",
        "group": "#d3dceb",
    },
    accents={
        "selected": "#0b63e5",
        "matched": "#b86e00",
        "changed": "#9a4fb5",
        "added": "#00856a",
        "removed": "#d1420c",
        "same": "#12803c",
        "edge": "#9a6700",
        "differs": "#c92a2a",
        "unchecked": "#66707d",
    },
    washes={
        "selected": "#d9e8ff",
        "matched": "#fff0c9",
        "changed": "#f0defa",
        "added": "#cdf2e6",
        "removed": "#ffdfd0",
    },
    categories=("#9fd3f2", "#f5c76b", "#7fd1b9", "#e5b5d1", "#f7f0a0", "#ee9f7a", "#d4d7dc"),
    heat=("#fff8e1", "#ffc46b", "#f4683c"),
    code_style="default",
)
DARK = Theme(
    background="#1b1e24",
    paper="#242830",
    ink="#e6e9ee",
    faint="#9aa4b2",
    edge="#8690a0",
    border="#566070",
    groups=("#21252c", "#292e37"),
    families={
        "plain": "#3a404b",
        "contraction": "#27517f",
        "reduction": "#245a55",
        "activation": "#69355a",
        "data movement": "#574c30",
        "state": "#4a3d7a",
        "control flow": "#35505c",
        "boundary": "#242830",
        "group": "#3b4760",
    },
    accents={
        "selected": "#5ea1ff",
        "matched": "#f0b03c",
        "changed": "#d69bee",
        "added": "#3cc9a4",
        "removed": "#ff8a5c",
        "same": "#4cc774",
        "edge": "#f0b03c",
        "differs": "#ff7070",
        "unchecked": "#9aa4b2",
    },
    washes={
        "selected": "#24395c",
        "matched": "#4a3c18",
        "changed": "#46294f",
        "added": "#174236",
        "removed": "#572a1a",
    },
    categories=("#1d5f8a", "#8a5f00", "#00614a", "#7d4766", "#66611a", "#8f3f0a", "#4a505a"),
    heat=("#3d382a", "#8a5a14", "#c2401a"),
    code_style="github-dark",
)
