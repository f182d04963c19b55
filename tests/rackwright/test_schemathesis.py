"""schemathesis on each API's OpenAPI document, and on the root's, which has them all."""

import os
import re

import pytest

from rackwright import assembly
from tests.harness.api import LATEST
from tests.harness.commands import environment, peer, run
from tests.harness.furnished import furnish
from tests.harness.network import private_network
from tests.harness.site import Site

pytestmark = pytest.mark.real
EXAMPLES = os.environ.get("RACKWRIGHT_TEST_EXAMPLES", "10")
SEED = os.environ.get("RACKWRIGHT_TEST_SEED", "1")


@pytest.mark.parametrize("name", [*assembly.SERVICES, "root"])
def test_it_finds_no_server_error(tmp_path, name):
    program, apis = peer("schemathesis", "schemathesis"), [each.api for each in assembly.SERVICES.values()]
    if name != "root":
        apis = [assembly.SERVICES[name].api]
    routes, prefix = [route for api in apis for route in api.routes], "" if name == "root" else apis[0].prefix
    with private_network():  # It makes up addresses for BMCs.
        site = Site(tmp_path, "")
        try:
            host, _ = furnish(site)
            for_hosts, tested = "/agent/|/hosts/self", 0
            callers = [(site.admin, "--exclude-path-regex", for_hosts)]
            if any(re.search(for_hosts, route.path) for route in routes):
                callers.append((host, "--include-path-regex", for_hosts))
            for caller, *selection in callers:
                words = f"""run {site.url}{prefix}/openapi.json --checks not_a_server_error --seed {SEED}
                    --max-examples {EXAMPLES if prefix else 2} --phases fuzzing --no-shrink
                    --generation-database none
                    --suppress-health-check all --request-timeout 90 --warnings off --no-color""".split()
                headers = "-H", f"X-Auth-Token: {caller.token}", "-H", f"OpenStack-API-Version: {LATEST}"
                said = run([program, *words, *selection, *headers], cwd=tmp_path, env=environment()).stdout
                tested += int(re.search(r"Tested: (\d+)", said)[1])
                print(re.search(r"\d+ generated.*", said)[0])
            assert tested >= len(routes)
            site.admin.get("/baremetal/v1/nodes")  # So it was signed in throughout.
        finally:
            site.close()
