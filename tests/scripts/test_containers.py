"""The Kubernetes manifests, as far as they can be checked without a cluster."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from scripts import cluster
from tests.support import results

FILE = Path(__file__).parents[2] / "scripts" / "containers" / "kubernetes.yaml"
MANIFESTS = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(FILE.read_text())}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_the_manifests_fit_the_kubernetes_schemas(kind):
    kubernetes_validate.validate(MANIFESTS[kind], "1.33", strict=True)


def test_only_the_jobs_own_pods_are_admitted():
    own = {"matchLabels": {"batch.kubernetes.io/job-name": MANIFESTS["Job"]["metadata"]["name"]}}
    expected = {"podSelector": own, "policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": own}]}]}
    assert MANIFESTS["NetworkPolicy"]["spec"] == expected


def test_workers_start_from_the_jobs_command_and_environment(tmp_path, digits):
    """Each has a network of its own, and the names that the Service would give."""
    if not (cluster.can_isolate() and shutil.which("ip")):
        pytest.skip("no private networks can be made here")
    job, service = MANIFESTS["Job"], MANIFESTS["Service"]["metadata"]["name"]
    pod = job["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (pod["subdomain"], job["spec"]["completions"], job["spec"]["parallelism"]) == (service, 2, 2)
    volume = container["volumeMounts"][0]["mountPath"]
    command = [word.replace(volume, str(tmp_path)) for word in container["command"] + container["args"]]
    command += [f"--data={digits}", "--max_steps=3", "--filters=2", "--nosummaries"]
    with cluster.two_hosts() as hosts:
        names = [f"{address} {job['metadata']['name']}-{index}.{service}\n" for index, address in enumerate(hosts)]
        (tmp_path / "hosts").write_text("".join(names))
        named = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', tmp_path / "hosts"]
        workers = []
        for index, inside in enumerate(hosts.values()):
            given = {item["name"]: item.get("value", "").replace("$(INDEX)", str(index)) for item in container["env"]}
            given["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            workers.append(subprocess.Popen([*inside, *named, *command], env=given, stderr=subprocess.PIPE, text=True))
        try:
            said = [worker.communicate(timeout=120)[1] for worker in workers]
        finally:
            for worker in workers:
                worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], said
    assert results(tmp_path / "mnist")["status"] == "finished"
