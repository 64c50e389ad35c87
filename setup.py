"""Describes the package to both colcon and pip. What package.xml states is read from there."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE = "landmark2vec_ros"
NODES = ("collector", "mapper", "simulator", "wifi")
MAPPING = ["onnx", "rosbags>=0.11.9", "matplotlib", "pandas>=2.0", "threadpoolctl", "tqdm"]
manifest = ElementTree.parse("package.xml").getroot()


def shared(folder: str, pattern: str) -> tuple[str, list[str]]:
    """The files of a folder, to be installed under the package's share directory."""
    return f"share/{PACKAGE}/{folder}", sorted(str(path) for path in Path(folder).glob(pattern))


setup(
    name=PACKAGE,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    maintainer=manifest.findtext("maintainer"),
    maintainer_email=manifest.find("maintainer").get("email"),
    license=manifest.findtext("license"),
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["py.typed", "*.xml", "*.css", "*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        shared("launch", "*.launch.py"),
        shared("config", "*.*"),
        shared("config/sensors", "*.yaml"),
    ],
    python_requires=">=3.10",
    install_requires=["numpy>=1.21", "scipy>=1.8", "PyYAML", "onnxruntime"],
    extras_require={
        "mapping": MAPPING,
        "train": [*MAPPING, "torch"],
        "test": ["pytest", "hypothesis"],
    },
    entry_points={
        "console_scripts": [
            f"landmark2vec = {PACKAGE}.cli.main:main",
            *(f"{node}_node = {PACKAGE}.nodes.__main__:{node}" for node in NODES),
        ]
    },
    zip_safe=False,
)
