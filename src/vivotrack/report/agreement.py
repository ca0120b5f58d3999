"""The Bland-Altman plot of velocities from tracks and from labels."""

from matplotlib.figure import Figure

from vivotrack.scoring import VelocityAgreement


def bland_altman(agreement: VelocityAgreement) -> Figure:
    """Each target's difference in velocity against its mean, with the bias and the 95% limits of agreement."""
    unit = agreement.unit.replace("um", "µm")
    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.scatter(agreement.velocities.mean(axis=1), agreement.differences, s=18, alpha=0.8, zorder=3)
    if agreement.bias is not None:
        axes.axhline(agreement.bias, color="0.2", linewidth=1, label=f"bias {agreement.bias:.3g}")
    if agreement.limits is not None:
        lower, upper = agreement.limits
        axes.axhspan(lower, upper, color="0.9", label=f"95% limits {lower:.3g} to {upper:.3g}")
        figure.legend(loc="outside upper right", ncols=2, frameon=False, title=f"n = {len(agreement.velocities)}")
    axes.use_sticky_edges = False
    axes.set(xlabel=f"Mean of the two velocities ({unit})", ylabel=f"Tracks less truth ({unit})")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
