"""The reports are whole pages that keep ids as text."""

import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from landmark2vec_ros.evaluation import evaluate
from landmark2vec_ros.landmark_map import Points
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.report import evaluation_report, picture, train_report
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate

ODD = ("<script>", r"$\foo$", "=1+1", "007", "a&\"b'", "信标\x07")


class Page(HTMLParser):
    """The tags, the text, and the text in each plot by its title."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.plots = set(), [], {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            image = ElementTree.fromstring(base64.b64decode(dict(attrs)["src"].partition("base64,")[2]))
            self.plots[dict(attrs)["alt"]] = [node.text for node in image.findall(".//{*}text")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(scope="module")
def drive():
    made = simulate(SimulationSettings(landmarks=len(ODD), layout="circle", scans=500, speed=5.0))
    return replace(made, survey=replace(made.survey, ids=ODD)), Points(ODD, made.site.landmarks.positions)


@pytest.fixture(scope="module")
def result(drive):
    result = build_map(drive[0].survey, TrainSettings(method="landmark2vec"))
    result.map.quality.warnings.append("<b>warned</b>")
    result.map.quality.left_out["<i>"] = "gone"
    result.map.quality.suspect[ODD[0]] = "odd"
    return result


def test_the_training_report_shows_every_plot_and_finding_and_keeps_ids_as_text(result):
    html = train_report(result)
    page = Page(html)
    assert list(page.plots) == ["Map", "Signal against distance", "Residuals by landmark", "Training", "Coverage"]
    assert {*ODD, "<b>warned</b>", "<i>", *result.map.quality.advice} <= set(page.text)
    assert {*ODD[:5], "信标?"} <= set(page.plots["Residuals by landmark"])
    assert not page.tags & {"script", "b", "i", "link"}
    assert not re.search(r"https?:|url\(|@import", html)


def test_the_evaluation_report_shows_the_truth_and_the_errors(result, drive):
    evaluation = evaluate(result.map, drive[1])
    page = Page(evaluation_report(result.map, drive[1], evaluation))
    assert {"true landmark", "estimate", "<script>"} <= set(page.plots["Truth and estimate"])
    assert f"{evaluation.errors['similarity'].rms:.3g} m" in page.text
    assert "script" not in page.tags


def test_several_sensors_get_plots_of_their_own_and_their_landmarks_are_told_apart():
    survey = simulate(SimulationSettings(mixed=True, landmarks=8, extent=20.0, scans=800)).survey
    page = Page(train_report(build_map(survey, TrainSettings())))
    assert {"wifi", "uwb", "tags"} <= set(page.plots["Map"])
    assert {"A0", "A5"} <= set(page.plots["Residuals by landmark: uwb range"]) - set(
        page.plots["Residuals by landmark: wifi rss"]
    )
    assert {"Coverage: tags range", "Signal against distance: wifi rss"} <= set(page.plots)


@pytest.mark.parametrize("count", [1, 400])
def test_a_map_of_anchors_alone_has_a_report_of_bounded_size(count):
    anchors = Points(
        tuple(map(str, range(count))), np.random.default_rng(0).uniform(0, 500, (count, 3)) + np.array([5e6, 5e5, 0])
    )
    html = train_report(build_map(None, TrainSettings(), signal="range", anchors=anchors))
    assert list(Page(html).plots) == ["Map", "Coverage"]
    assert len(html) < 500_000


def test_a_picture_is_a_png_with_or_without_the_truth(result, drive):
    beside = picture(result.map, drive[1], path=result.estimate.path, true_path=drive[0].path)
    assert beside.startswith(b"\x89PNG")
    assert picture(result.map).startswith(b"\x89PNG")
