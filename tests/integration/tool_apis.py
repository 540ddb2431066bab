"""Creates and reads tests through each tool's public API. A step is a tuple of raw action, data and result."""

import requests

from tests.integration.vendor_apis import ApiClient


class XrayCloudApi:
    CELL_NAMES = ("action", "data", "result")

    def __init__(self, settings, project):
        self.settings, self._project = settings, project
        key = {name: getattr(settings, name).get_secret_value() for name in ("client_id", "client_secret")}
        token = ApiClient(settings.base_url).send("POST", "api/v2/authenticate", key)
        self._api = ApiClient(settings.base_url, token)

    def create_test(self, title, steps, story_id):
        mutation = """mutation($steps: [CreateStepInput], $jira: JSON!) {
          createTest(testType: {name: "Manual"}, steps: $steps, jira: $jira) { test { issueId } } }"""
        fields = {"project": {"id": self._project.id}, "summary": self._project.workspace.mark_title(title)}
        steps = [dict(zip(self.CELL_NAMES, step, strict=True)) for step in steps]
        created = self._execute(mutation, steps=steps, jira={"fields": fields})["createTest"]["test"]
        self._project.workspace.test_ids.add(created["issueId"])
        return self._project.register_issue(created["issueId"])

    def list_steps(self, id):
        steps = self._read_field(id, "steps", "steps { action data result }") or ()
        return [tuple(step[name] or "" for name in self.CELL_NAMES) for step in steps]

    def list_covered_ids(self, id):
        covered = self._read_field(id, "coverableIssues", "coverableIssues(limit: 10) { results { issueId } }")
        return [issue["issueId"] for issue in covered["results"]] if covered else []

    def _read_field(self, id, name, selection):
        """Return None while Xray omits a new test."""
        query = f"query($id: String) {{ getTests(issueIds: [$id], limit: 1) {{ results {{ {selection} }} }} }}"
        return next((test[name] for test in self._execute(query, id=id)["getTests"]["results"]), None)

    def _execute(self, query, **variables):
        payload = self._api.send("POST", "api/v2/graphql", {"query": query, "variables": variables})
        if payload.get("errors"):
            raise requests.HTTPError(f"Xray Cloud returned errors: {payload['errors']}")
        return payload["data"]


class XrayDataCenterApi:
    CELL_NAMES = ("Action", "Data", "Expected Result")

    def __init__(self, settings, project):
        self.settings, self._project = settings, project

    def create_test(self, title, steps, story_id):
        id = self._project.create_issue(title, type_name="Test")
        self._project.workspace.test_ids.add(id)
        path = self._get_steps_path(id)
        for step in steps:
            self._project.site_api.send("POST", path, {"fields": dict(zip(self.CELL_NAMES, step, strict=True))})
        return id

    def list_steps(self, id):
        steps = self._project.site_api.send("GET", self._get_steps_path(id))["steps"]
        return [
            tuple((step["fields"][name].get("value") or {}).get("raw") or "" for name in self.CELL_NAMES)
            for step in sorted(steps, key=lambda step: step["index"])
        ]

    def list_covered_ids(self, id):
        """Xray counts a link as coverage if the test has its outward side, which reads "tests"."""
        links = self._project.get_field(id, "issuelinks")
        outward_links = (link for link in links if "outwardIssue" in link)
        return [link["outwardIssue"]["id"] for link in outward_links if link["type"]["name"] == self.settings.link_type]

    def _get_steps_path(self, id):
        key = self._project.send("GET", f"issue/{id}", fields="summary")["key"]
        return f"rest/raven/2.0/api/test/{key}/steps"


class ZephyrApi:
    """Zephyr's API cannot delete a test case, so those that the suite creates remain."""

    CELL_NAMES = ("description", "testData", "expectedResult")

    def __init__(self, settings, project):
        self.settings, self._project = settings, project
        self._api = ApiClient(settings.base_url, settings.token.get_secret_value())

    def create_test(self, title, steps, story_id):
        case = {"projectKey": self._project.key, "name": self._project.workspace.mark_title(title)}
        key = self._api.send("POST", "testcases", case)["key"]
        self._project.workspace.test_ids.add(key)
        items = [{"inline": dict(zip(self.CELL_NAMES, step, strict=True))} for step in steps]
        self._api.send("POST", f"testcases/{key}/teststeps", {"mode": "OVERWRITE", "items": items})
        self._api.send("POST", f"testcases/{key}/links/issues", {"issueId": int(story_id)})
        return key

    def list_steps(self, id):
        steps = self._api.send("GET", f"testcases/{id}/teststeps")["values"]
        return [tuple(step["inline"].get(name) or "" for name in self.CELL_NAMES) for step in steps]

    def list_covered_ids(self, id):
        links = self._api.send("GET", f"testcases/{id}")["links"]["issues"]
        return [str(link["issueId"]) for link in links if link["type"] == "COVERAGE"]


TOOL_APIS = {"xray-cloud": XrayCloudApi, "xray-datacenter": XrayDataCenterApi, "zephyr-cloud": ZephyrApi}
