"""The thresholds of judgement.

The scores, the motion shares, `confirm_evidence` and `join_distance` were chosen for the shipped
detector, on the clips that docs/alarms.md measures with.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """The thresholds by which a judge decides.

    Scores are the detector's, times are stream time, and lengths are shares of the picture.
    """

    track_score: float = 0.1
    """The score under which a box is ignored."""
    suspect_score: float = 0.17
    """The threshold for a thing with motion.

    Evidence grows by the excess, and drains by the shortfall.
    """
    smoke_margin: float = 0.08
    """How much higher smoke's threshold is: many grey things pass for it, and few for a flame."""
    still_score: float = 0.65
    """The threshold for a thing that holds still. No cue raises a threshold above it."""
    doubtful_gain: float = 0.15
    """The most that a look's excess counts under `still_score`.

    So what the detector is not sure of must outlast a passer-by or a flash of headlights.
    """
    sure_score: float = 0.8
    """The score from which a look is always some evidence, so that no cue or preset is a veto."""
    top_score: float = 0.75
    """The most that a score counts, so that even a clear fire needs several looks."""
    confirm_evidence: float = 0.5
    """The evidence that confirms a track, in excess score times seconds."""
    longest_credit_s: float = 0.5
    """The most time that one look counts for, however long ago the last one was."""
    lose_after_s: float = 6.0
    """The time unseen after which a track must be confirmed anew."""
    settled_after_s: float = 60.0
    """The time without motion or evidence after which a track, such as soot, is unconfirmed."""
    sighted_gap_s: float = 3.0
    """The longest gap between looks that still counts as time in which the camera saw."""

    flame_span_s: float = 0.45
    """The least age of the frame with which a flame's box is compared."""
    smoke_span_s: float = 1.2
    """The least age of the frame with which a plume's box is compared."""
    trail_s: float = 35.0
    """The age of the oldest frame kept, since slow smoke shows only against such."""
    flame_motion: float = 0.08
    """The share of its box in which a flame must change shape to have full motion."""
    smoke_motion: float = 0.04
    """The share of its box in which a plume must change shape to have full motion."""
    small_side: float = 0.2
    """The side under which a candidate gets a second look, in a crop of the full picture."""
    glint_interval_s: float = 10.0
    """The least mean time between crops of glints, which get those that no candidate needs."""
    tiles: bool = False
    """Whether every look is also taken in overlapping tiles."""

    probation_s: float = 4.0
    """The time in which a candidate must gather some evidence, or be rejected."""
    first_cooldown_s: float = 10.0
    """How long a rejected candidate is only patrolled. It doubles with each rejection."""
    longest_cooldown_s: float = 300.0
    """The limit of that doubling."""
    changed_score: float = 0.1
    """The rise above a track's best score that ends its cooldown."""

    accept_logit: float = 0.5
    """The sum of the three networks' logits under which a confirmed track is held back."""
    reject_logit: float = -4.0
    """The sum under which a track is clearly nothing, and its camera goes back to patrolling."""
    speck_side: float = 0.025
    """The side of one patch of the verifier's crop. Only a clear rejection holds a smaller box."""
    back_logit: float = 2.0
    """The sum from which the verifier backs a track."""
    backed_score: float = 0.6
    """The least score that a backed track's looks count as."""
    smoke_only_logit: float = -1.5
    """The logit of flame under which what the detector calls fire is smoke."""
    change_score: float = 0.75
    """The change detector's score from which a place goes to the verifier."""
    telling_change_score: float = 0.9
    """The change detector's score from which its logit adds to the sum."""
    change_weight: float = 2.0
    """The weight in the sum of that logit's excess."""
    rise_weight: float = 0.25
    """The share of its rise over the background that a changed place's verifier logit gains."""
    asked_in_a_look: int = 1
    """The most tracks put to the verifier in a look, unless more are about to alert."""
    background_step_s: float = 10.0
    """The time between the background's frames, which are one to four times this old."""
    first_recheck_s: float = 1.0
    """The time until a track that the verifier has not accepted is judged again. It doubles."""
    longest_recheck_s: float = 20.0
    """The limit of that doubling, for a confirmed track."""
    growth_step_s: float = 1.5
    """The least time between the three steps of growth after which a held track alerts."""
    agreed_for_s: float = 10.0
    """The time after which a held track alerts, if the verifier alone has kept accepting it."""

    join_distance: float = 0.25
    """The distance from where an alert has been within which a confirmed track belongs to it."""
    growth: float = 3.0
    """The multiple of its announced area at which a fire has grown."""
    least_gain: float = 0.004
    """The area that it must also have gained, since a tiny box triples by jitter alone."""
    ample_gain: float = 0.3
    """The gain in area that is always enough, since a large box has no room to triple."""
    settle_s: float = 3.0
    """The time in which a new alert takes in its fire's other parts, and not as growth."""
    spread_interval_s: float = 30.0
    """The least time between an open alert's escalations for a new place or a plume's growth."""
    update_interval_s: float = 10.0
    """The least time between an alert's updates."""
    resolve_after_s: float = 30.0
    """The quiet time that ends an alert. Time without looks does not count."""
