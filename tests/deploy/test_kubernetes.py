"""The manifests as kubectl renders them, held to Kubernetes' own schema. No cluster is needed."""

import shutil
import subprocess

import pytest

OLDEST, NEWEST = "1.28", "1.37"


@pytest.fixture(scope="module", params=["base", "mlu"])
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def manifests(variant, pytestconfig):
    yaml = pytest.importorskip("yaml")
    kubectl = shutil.which("kubectl") or pytest.skip("kubectl is not installed")
    folder = pytestconfig.rootpath / "deploy" / "kubernetes" / variant
    rendered = subprocess.check_output([kubectl, "kustomize", folder])
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(rendered)}


@pytest.fixture
def pod(manifests):
    return manifests["Deployment"]["spec"]["template"]


@pytest.fixture
def container(pod):
    (container,) = pod["spec"]["containers"]
    return container


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_every_manifest_fits_the_schema_and_a_misspelling_does_not(manifests, version):
    schema = pytest.importorskip("kubernetes_validate")
    assert len(manifests) == 5
    for manifest in manifests.values():
        schema.validate(manifest, version, strict=True)
        with pytest.raises(schema.ValidationError):
            schema.validate(manifest | {"spec": manifest["spec"] | {"replica": 2}}, version, True)


def test_the_parts_name_each_other(manifests, pod, container):
    deployment, labels = manifests["Deployment"], pod["metadata"]["labels"]
    target = manifests["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    claim = manifests["PersistentVolumeClaim"]["metadata"]["name"]

    assert deployment["spec"]["selector"]["matchLabels"] == labels
    assert manifests["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert manifests["Service"]["spec"]["selector"] == labels
    assert manifests["Service"]["spec"]["ports"][0]["targetPort"] == container["ports"][0]["name"]
    assert (target["kind"], target["name"]) == ("Deployment", deployment["metadata"]["name"])
    assert "cpu" in container["resources"]["requests"]  # what utilization is a share of
    assert {"name": "store", "persistentVolumeClaim": {"claimName": claim}} in pod["spec"][
        "volumes"
    ]


def test_the_probes_are_answered_by_a_real_server(container, server):
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.client.get(container[probe]["httpGet"]["path"]).status_code == 200


def test_only_the_mlu_variant_asks_for_a_card(variant, container):
    image, cards = {"base": ("digit-server", None), "mlu": ("digit-server-mlu", "1")}[variant]

    assert container["image"].partition(":")[0] == image
    assert container["resources"]["limits"].get("cambricon.com/mlu") == cards
