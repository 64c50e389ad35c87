"""Every shipped parameter file, read by rcl into the real nodes."""

from dataclasses import asdict

import pytest

pytest.importorskip("rclpy")

import rclpy

from benchmarks.harness import ROOT
from landmark2vec_ros.nodes.collector import Collector
from landmark2vec_ros.nodes.settings import MapperSettings, WifiSettings
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.sources.settings import CollectorSettings
from landmark2vec_ros.storage.config_file import read_parameters

OTHERS = {"mapper": MapperSettings, "wifi": WifiSettings, "simulator": SimulationSettings, "trainer": TrainSettings}


@pytest.mark.parametrize("file", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda file: file.name)
def test_nodes_in_a_namespace_see_what_the_config_option_reads(rig, file):
    arguments = ["--ros-args", "--params-file", str(file), "-r", "__ns:=/fleet/robot"]
    rclpy.init(args=arguments, domain_id=rig.domain, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    rig.callback(rclpy.shutdown)
    collector = Collector()
    rig.callback(collector.destroy_node)

    expected = CollectorSettings.from_parameters(read_parameters(file, "collector"))
    assert collector.get_fully_qualified_name() == "/fleet/robot/collector"
    assert collector.get_parameter("signal").value == expected.signal
    for source in expected.sources:
        declared = {key: parameter.value for key, parameter in collector.get_parameters_by_prefix(source.name).items()}
        assert declared | {"name": source.name} == pytest.approx(asdict(source), nan_ok=True)

    for name, kind in OTHERS.items():
        if given := read_parameters(file, name):
            node = rclpy.create_node(name, automatically_declare_parameters_from_overrides=True)
            rig.callback(node.destroy_node)
            assert {key: node.get_parameter(key).value for key in given} == given
            kind.from_mapping(given)
