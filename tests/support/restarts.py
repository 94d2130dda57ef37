"""Two replicas on PostgreSQL, restarted in turn under writes from both generations of MCP.

The clients speak JSON-RPC by hand, so that a call which was refused can be told from one whose answer was lost.
"""

import json
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

import anyio
import httpx2

from support.gateways import HANDSHAKE, MODERN, bearer, rpc, until
from support.postgres import new_database
from support.publisher import binding_row, op

WORKERS = 8
NOT_RUN = {"APPROVAL_REQUIRED", "SHUTTING_DOWN", "CANCELLED"}


class Replica:
    def __init__(self, site, drain):
        self._site, self._drain, self._stack = site, drain, ExitStack()
        self.processes, self.is_in_rotation = [], False

    @property
    def url(self):
        return self.processes[-1].url

    async def start(self):
        process = self._site.process("--approver-scope=approve", f"--drain={self._drain}")
        self.processes.append(await anyio.to_thread.run_sync(self._stack.enter_context, process))
        self.is_in_rotation = True

    async def stop(self):
        """It is left in rotation: clients find out for themselves, as they do behind a slow balancer."""
        self.processes[-1].terminate()
        await until(lambda: self.processes[-1].poll() is not None)
        self.is_in_rotation = False

    def close(self):
        self._stack.close()


class Trial:
    def __init__(self, site, api, drain):
        self.site, self.api = site, api
        self.replicas = [Replica(site, drain), Replica(site, drain)]
        self.answers = {}
        self.seen = Counter()
        site.store = new_database()
        tool = site.tool(operations=[op("cancel", "WRITE")], audit_policy={"include_args": True})
        # Every other write waits for an expert.
        unless = {"unless": {"cancel": {"q": {"pattern": "^free"}}}}
        site.publish([tool], [binding_row(access="write", approval=unless)])
        api.answer = self._upstream

    def _upstream(self, request):
        if b"hang" in request.body:
            return self.api.hang(request)
        time.sleep(len(self.api.requests) % 5 * 0.03)
        return 200, {"ok": True}, {}

    async def run(self, writes, restarts):
        try:
            async with httpx2.AsyncClient(trust_env=False, timeout=120) as self._http:
                async with anyio.create_task_group() as tasks:
                    for replica in self.replicas:
                        tasks.start_soon(replica.start)
                for turn in range(restarts):
                    await self._restart_under(turn, range(turn, writes, restarts))
        finally:
            for replica in self.replicas:
                replica.close()

    async def _restart_under(self, turn, numbers):
        """Restart one replica while the workers make these writes, and while two more hang in it."""
        answered_before, waiting = len(self.answers), enumerate(numbers)

        async def work(version):
            sessions = {}
            for index, number in waiting:
                await self._write(f"{('free', 'parked')[index % 2]} {number}", version, sessions, first=index // 2)

        async with anyio.create_task_group() as tasks:
            for version in MODERN, HANDSHAKE:
                q = f"hang {turn} {version}"
                tasks.start_soon(self._write, q, version, {}, turn)
                await until(lambda q=q: any(q.encode() in request.body for request in self.api.requests))
            for version in (MODERN, HANDSHAKE) * (WORKERS // 2):
                tasks.start_soon(work, version)
            await until(lambda: len(self.answers) - answered_before >= len(numbers) // 4)
            await self.replicas[turn % 2].stop()
            await self.replicas[turn % 2].start()

    async def _write(self, q, version, sessions, first):
        """Call until the write has an outcome. It is repeated only when nothing says that it may have run."""
        while True:
            replica = self.replicas[first % 2]
            if not replica.is_in_rotation:
                first += 1
                await anyio.sleep(0.01)
                continue
            try:
                facts = await self._call(replica.url, q, version, sessions)
                self.seen[facts["code"]] += 1
                if facts["code"] == "APPROVAL_REQUIRED":
                    path = f"{replica.url}/approvals/{facts['request_id']}/approve"
                    await self._http.post(path, headers=bearer(sub="bob", scope="approve"))
                    continue
            except httpx2.TransportError as error:
                # If a call that got no answer had run, the repeat would run it twice, which `check` would find.
                self.seen["refused connections" if isinstance(error, httpx2.ConnectError) else "no answer"] += 1
            else:
                if facts["code"] not in NOT_RUN:
                    self.answers[q] = facts
                    return
            first += 1

    async def _call(self, url, q, version, sessions):
        if version == HANDSHAKE and url not in sessions:
            sessions[url] = (await rpc(self._http, "initialize", version=version, url=url)).headers["Mcp-Session-Id"]
        headers = {"Mcp-Session-Id": sessions[url]} if version == HANDSHAKE else {}
        params = {"name": "orders_api__cancel", "arguments": {"q": q}}
        response = await rpc(self._http, "tools/call", params, version=version, url=url, headers=headers)
        return response.facts

    def check(self):
        """Every write ran once, was answered, and has the one record that its answer named."""
        ran = Counter(json.loads(request.body)["q"] for request in self.api.requests)
        assert set(ran.values()) == {1} and ran.keys() == self.answers.keys()
        records = defaultdict(list)
        for line in self.site.run("audit", "--format=jsonl").stdout.splitlines():
            record = json.loads(line)
            if record["code"] != "APPROVED":
                records[record["arguments"]["q"]].append(record)
        for q, answer in self.answers.items():
            assert answer["code"] in ({"OUTCOME_UNKNOWN"} if "hang" in q else {"OK", "OUTCOME_UNKNOWN"}), q
            outcomes = [(record["id"], record["code"]) for record in records[q] if record["code"] not in NOT_RUN]
            assert outcomes == [(answer["audit_id"], answer["code"])], q
            requests = {record["request_id"] for record in records[q]} - {None}
            assert len(requests) == (0 if q.startswith("free") else 1), q
        for process in (process for replica in self.replicas for process in replica.processes):
            assert process.returncode == 0 and "Traceback" not in process.log.read_text()
