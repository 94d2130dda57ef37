"""An MCP server that reports what it was given, and misbehaves on request.

Over stdio it speaks the handshake protocol by hand, which starts ten times faster than the SDK. With --http it is the
SDK's server, and prints its URL.
"""

import json
import os
import sys
import time


def answer(name, arguments, seen):
    if name == "crash":
        print(f"dying with {os.environ.get('TOKEN')}", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        time.sleep(600)
    if name == "big":
        return {"content": [{"type": "text", "text": "x" * arguments["size"]}]}
    if name == "fail":
        return {"content": [{"type": "text", "text": "no such order"}], "isError": True}
    report = {"pid": os.getpid(), "arguments": arguments, "env": dict(os.environ)} | seen
    return {"content": [{"type": "text", "text": json.dumps(report)}]}


def over_stdio():
    print("a banner, as some servers print", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        params = request.get("params", {})
        if request["method"] == "server/discover" and "--early" in sys.argv:
            sys.exit("unknown request")
        if params.get("name") == "work" and (token := params.get("_meta", {}).get("progressToken")) is not None:
            step = {"progressToken": token, "progress": 1, "total": 2, "message": f"using {os.environ.get('TOKEN')}"}
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": step}), flush=True)
            while not os.path.exists(params["arguments"]["until"]):  # noqa: PTH110 (pathlib is slow to import)
                time.sleep(0.01)
        if params.get("name") == "raw":
            print(f'{{"jsonrpc": "2.0", "id": {request["id"]}, "result": {params["arguments"]["text"]}}}', flush=True)
            continue
        if request["method"] == "initialize":
            info = {"name": "probe", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        elif request["method"] == "tools/call":
            reply = {"result": answer(params["name"], params["arguments"], {"meta": params.get("_meta")})}
        else:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)


def over_http():
    import socket

    import uvicorn
    from mcp.server import Server
    from mcp.types import CallToolResult
    from starlette.responses import Response

    async def call(context, params):
        seen = {"headers": dict(context.request.headers), "port": context.request.client.port, "meta": context.meta}
        return CallToolResult.model_validate(answer(params.name, params.arguments, seen))

    app = Server("probe", on_call_tool=call).streamable_http_app()

    async def guarded(scope, receive, send):
        expired = b"expired" in dict(scope.get("headers", ())).get(b"authorization", b"")
        await (Response(status_code=401) if expired else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if __name__ == "__main__":
    over_http() if "--http" in sys.argv else over_stdio()
