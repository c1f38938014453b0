"""The thresholds of judgement.

The scores, `confirm_evidence` and `join_distance` were chosen for the shipped detector, on the
clips that docs/detector.md measures with.
"""

from dataclasses import dataclass

LABELS = ("smoke", "fire")


@dataclass(frozen=True)
class Rules:
    """Scores are the detector's, times are stream time, lengths are shares of the picture."""

    track_score: float = 0.15
    """A weaker box is ignored."""
    suspect_score: float = 0.3
    """A stronger box starts a watch. Evidence grows by the excess, and drains by the shortfall."""
    top_score: float = 0.7
    """A stronger box counts no more than this, so that even a clear fire needs several looks."""
    confirm_evidence: float = 0.7
    """Excess score times seconds."""
    longest_credit_s: float = 0.5
    """One look vouches for no more time than this, however long ago the last one was."""
    lose_after_s: float = 6.0
    """A track that is unseen for this long must be confirmed anew."""

    trial_s: float = 4.0
    """A candidate that gathers next to no evidence in this time is rejected."""
    first_rest_s: float = 10.0
    longest_rest_s: float = 300.0
    """A rejected candidate is only patrolled for a rest that doubles each time, up to this."""
    changed_score: float = 0.1
    """A score this far above its earlier best ends a rest, as does `growth`."""

    join_distance: float = 0.25
    """A confirmed track this near to where an alert has been belongs to that alert."""
    growth: float = 3.0
    """Times the announced area at which a fire has grown."""
    least_gain: float = 0.01
    """It must also have gained this much area, since a tiny box triples by jitter alone."""
    ample_gain: float = 0.3
    """This much is always enough, since a large box has no room to triple."""
    settle_s: float = 3.0
    """A new alert takes in its fire's other parts for this long without counting them as growth."""
    update_interval_s: float = 10.0
    resolve_after_s: float = 30.0
    """Of looks that saw nothing. Time without looks does not count."""
