import json

from prometheus_client.parser import text_string_to_metric_families

from tests.running import API_KEY, eventually


def measured(site, name, **labels):
    return sum(
        sample.value
        for family in text_string_to_metric_families(site.http.get("/metrics").text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def test_metrics_add_up_across_workers(site):
    def totals():
        return [
            measured(site, "handsell_request_seconds_count", route="/v1/recommendations"),
            measured(site, "handsell_stage_seconds_count", stage="ranking"),
            measured(site, "handsell_lists_total", shelf="for-you", personalized="false"),
        ]

    before, workers, sent = totals(), set(), 0
    while len(workers) < 2:
        with site.client() as client:
            reply = client.get("/v1/recommendations?user_id=stranger")
        workers.add(reply.headers["X-Request-ID"].partition("-")[0])
        sent += 1
        assert sent < 2000
    eventually(lambda: totals() == [count + sent for count in before], seconds=20)


def test_events_and_the_models_age_are_measured(site):
    before = measured(site, "handsell_events_total", result="duplicate")
    event = {"user_id": "counted", "item_id": "tea-1", "event_id": "counted"}
    site.http.post("/v1/events", json={"events": [event] * 3})
    assert measured(site, "handsell_events_total", result="duplicate") == before + 2
    version = site.http.get("/health/ready").json()["model"]
    assert measured(site, "handsell_model_age_seconds", version=version) > 0


def test_logs_are_json_and_hold_neither_secrets_nor_people(site, using):
    token = site.http.post("/v1/tokens", json={"user_id": "jane-doe"}).json()["token"]
    replies = [
        using(token).get("/v1/users/jane-doe/recommendations"),
        using(token[:-2]).get("/v1/models"),
        site.http.get(f"/v1/recommendations?api_key={API_KEY}&count={API_KEY}"),
        site.http.get(f"/{API_KEY}"),
        site.http.post("/v1/users/jane-doe/merge", json={"guest_token": token}),
    ]
    for reply in replies:
        eventually(lambda reply=reply: f'"{reply.headers["X-Request-ID"]}"' in site.log())
    for text in (site.log(), *(reply.text for reply in replies)):
        assert API_KEY not in text
        assert token[-30:-5] not in text
    assert "jane-doe" not in site.log()

    lines = [json.loads(line) for line in site.log().splitlines() if "request_id" in line]
    line = next(line for line in lines if line["request_id"] == replies[0].headers["X-Request-ID"])
    assert line["route"] == "/v1/users/{user_id}/recommendations"
    assert (line["status"], line["credential"]) == (200, "token")


def test_a_proxys_request_id_is_kept_if_it_is_plain(site):
    def echoed(sent):
        return site.http.get("/health/live", headers={"X-Request-ID": sent}).headers["X-Request-ID"]

    assert echoed("from-proxy-1") == "from-proxy-1"
    assert echoed('"forged": 1') != '"forged": 1'
