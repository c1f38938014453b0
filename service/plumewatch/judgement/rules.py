"""The thresholds of judgement.

The scores, the stirs, `confirm_evidence` and `join_distance` were chosen for the shipped detector,
on the clips that docs/alarms.md measures with.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """Scores are the detector's, times are stream time, lengths are shares of the picture."""

    track_score: float = 0.1
    """A weaker box is ignored."""
    suspect_score: float = 0.17
    """The bar for a thing that stirs. Evidence grows by the excess, and drains by the shortfall."""
    smoke_margin: float = 0.08
    """Smoke's bar is this much higher: many grey things pass for it, and few for a flame."""
    still_score: float = 0.65
    """The bar for one that holds still. No cue raises the bar higher."""
    doubtful_gain: float = 0.15
    """Under `still_score`, a look's excess counts no more than this. So what the detector is not
    sure of must outlast a passer-by or a flash of headlights."""
    sure_score: float = 0.8
    """From here a look is always some evidence, so that no cue or preset is a veto."""
    top_score: float = 0.75
    """A stronger box counts no more than this, so that even a clear fire needs several looks."""
    confirm_evidence: float = 0.5
    """Excess score times seconds."""
    longest_credit_s: float = 0.5
    """One look vouches for no more time than this, however long ago the last one was."""
    lose_after_s: float = 6.0
    """A track that is unseen for this long must be confirmed anew."""
    settled_after_s: float = 60.0
    """So must one that has held still for this long, such as the soot where a fire was."""
    sighted_gap_s: float = 3.0
    """A longer gap between looks is time in which the camera was not seeing."""

    flame_span_s: float = 0.45
    smoke_span_s: float = 1.2
    """How far back a box is compared, at the least."""
    trail_s: float = 35.0
    """Slow smoke shows only against views as old as this."""
    flame_stir: float = 0.08
    smoke_stir: float = 0.04
    """The share of its box in which a thing must change shape to count fully as stirring."""
    small_side: float = 0.2
    """A smaller candidate gets a second look, in a crop of the full picture."""
    glint_interval_s: float = 10.0
    """While no candidate needs it, a glint gets that crop, on average no oftener than this."""
    tiles: bool = False
    """Every look is also taken in overlapping tiles."""

    trial_s: float = 4.0
    """A candidate that gathers next to no evidence in this time is rejected."""
    first_rest_s: float = 10.0
    longest_rest_s: float = 300.0
    """A rejected candidate is only patrolled for a rest that doubles each time, up to this."""
    changed_score: float = 0.1
    """A score this far above a track's best ends its rest."""

    accept_logit: float = 0.5
    """A confirmed track is held back under this sum of the three networks' logits."""
    reject_logit: float = -4.0
    """Under this it is clearly nothing, and its camera goes back to patrolling."""
    speck_side: float = 0.025
    """A smaller thing is one patch of the verifier's crop, so only a clear rejection holds it."""
    back_logit: float = 2.0
    """From here the verifier backs a track, whose looks then count as `backed_score` at least."""
    backed_score: float = 0.6
    smoke_only_logit: float = -1.5
    """With a logit of flame under this, what the detector calls fire is smoke."""
    change_score: float = 0.75
    """From this score of the change detector's, a place goes to the verifier."""
    telling_change_score: float = 0.9
    """From this one, the change detector's logit adds to the sum."""
    change_weight: float = 2.0
    """Times the excess of that logit."""
    rise_weight: float = 0.25
    """The verifier's logit of such a place gains this share of its rise over the earlier view."""
    asked_in_a_look: int = 1
    """Of the tracks that are not about to alert. Those that are, are all judged."""
    background_step_s: float = 10.0
    """The earlier view is made of views one to four times this old."""
    first_recheck_s: float = 1.0
    longest_recheck_s: float = 20.0
    """What the verifier has not accepted is judged again after a time that doubles, up to this."""
    growth_step_s: float = 1.5
    """A held track alerts once it has grown from one place in three steps, this far apart."""
    agreed_for_s: float = 10.0
    """So does one whose verifier's logit alone has been at `accept_logit` for this long."""

    join_distance: float = 0.25
    """A confirmed track this near to where an alert has been belongs to that alert."""
    growth: float = 3.0
    """Times the announced area at which a fire has grown."""
    least_gain: float = 0.004
    """It must also have gained this much area, since a tiny box triples by jitter alone."""
    ample_gain: float = 0.3
    """This much is always enough, since a large box has no room to triple."""
    settle_s: float = 3.0
    """A new alert takes in its fire's other parts for this long without counting them as growth."""
    spread_interval_s: float = 30.0
    """An open alert escalates no oftener than this for a new place, or one plume's growth."""
    update_interval_s: float = 10.0
    resolve_after_s: float = 30.0
    """Of looks that saw nothing. Time without looks does not count."""
