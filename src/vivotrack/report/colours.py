"""One palette for figures, the player and the overlay, chosen so that colour-blind readers can tell it apart."""

INK, MUTED, RULE = "#1d2733", "#66727f", "#dde2e7"
BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#f0e442",
)
SERIES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK)

# Over video. A cell that was never seen has no class.
OF_CLASS = {
    "rolling": SKY,
    "adherent": ORANGE,
    "stationary": YELLOW,
    "flowing": PINK,
    "wandering": "#3fd6a8",
    "outside": "#c4ccd4",
}
# On white, by the state of an episode.
OF_STATE = {
    "flowing": PINK,
    "rolling": SKY,
    "wandering": BLUE,
    "stationary": YELLOW,
    "arrested": ORANGE,
    "crawling": GREEN,
    "crossing": RED,
    "outside": MUTED,
}
UNCLASSED = "#7df9e1"
# Over video and on white, by whether a point on tissue is seen.
OF_STATUS = {"seen": UNCLASSED, "covered": YELLOW, "out of view": "#9aa5b1", "lost": "#ff5c8a", "hidden": ORANGE}
GUIDE, MARGIN = "#ebebeb", "#8cff66"
