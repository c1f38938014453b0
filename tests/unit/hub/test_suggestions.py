from plumewatch.hub.cameras.suggestions import suggest_zones
from plumewatch.hub.schemas.alerts import Alert
from plumewatch.judgement.policy import Policy
from tests.support.scene import FAR, HERE


def judged(verdict, box=HERE):
    return Alert.model_construct(id=verdict, verdict=verdict, box=box)


def test_three_verdicts_in_one_place_suggest_a_zone_until_it_is_excluded_or_burns():
    alerts = [judged("false"), judged("harmless", (0.12, 0.62, 0.22, 0.8)), judged("false", FAR)]
    assert suggest_zones(alerts, Policy()) == []
    alerts.append(judged("false"))
    (zone,) = suggest_zones(alerts, Policy())
    assert zone.polygon == ((0.09, 0.59), (0.23, 0.59), (0.23, 0.81), (0.09, 0.81))
    assert len(zone.alert_ids) == 3
    assert suggest_zones(alerts, Policy(exclude=(zone.polygon,))) == []
    assert suggest_zones([*alerts, judged("real")], Policy()) == []


def test_no_suggestion_would_blind_the_camera():
    assert suggest_zones([judged("false", (0, 0, 0.9, 0.6))] * 5, Policy()) == []


def test_one_large_alert_over_a_lamp_does_not_stretch_its_zone():
    lamp, large = judged("false", (0.3, 0.3, 0.32, 0.33)), judged("false", (0.25, 0.25, 0.7, 0.7))
    assert suggest_zones([lamp, lamp, large], Policy()) == []
    (zone,) = suggest_zones([lamp, lamp, lamp, large], Policy())
    assert zone.polygon[2] == (0.33, 0.34)
