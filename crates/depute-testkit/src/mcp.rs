//! An MCP server that misbehaves on request.

use crate::World;

/// The server, in Python. It has only the older handshake. Each start adds a line to the file that its first argument names, which it keeps locked, as
/// does a child of its own. Neither ends when its input does, or at SIGTERM. A second argument is what it does with a
/// request that it doesn't know: `die`, or `ignore`.
const SERVER: &str = r##"
import fcntl, json, os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
log = open(sys.argv[1], "a")
fcntl.flock(log, fcntl.LOCK_SH)
print("started", file=log, flush=True)
subprocess.Popen(["sleep", "600"], stdin=log, stdout=log, stderr=log)
OBJECT = {"type": "object"}
TOOLS = [{"name": name, "inputSchema": OBJECT} for name in "write env picture long hang die flood huge dotted.name".split()] + [
    {"name": "echo", "annotations": {"readOnlyHint": True}, "inputSchema": {
        "type": "object", "properties": {"text": {"type": "string"}, "n": {"type": "integer"}}, "required": ["absent"]}},
    {"name": "x" * 70, "inputSchema": OBJECT, "description": 7, "annotations": {"readOnlyHint": "true"}, "icons": ["x"]},
    {"name": "bare"}, {"inputSchema": OBJECT}, None,
    {"name": "tangled", "inputSchema": {
        "anyOf": [{"properties": {"a": {"$ref": "#/$defs/tree"}}}, {"properties": {"b": {"$ref": "#/nowhere"}}}],
        "$defs": {"tree": {"type": "object", "properties": {"kids": {"type": "array"}, "up": {"$ref": "#/$defs/tree"}}}}}},
    {"name": "odata", "inputSchema": {"type": "object", "properties": {"$top": {}}}},
    {"name": "invalid", "inputSchema": {"type": "object", "properties": {"a": {"type": "text"}}}},
]
def text(said): return {"content": [{"type": "text", "text": said}]}
def call(name, arguments):
    if name == "die": print("out of cheese", file=sys.stderr, flush=True); os._exit(3)
    if arguments == {"text": "roots"}:
        print(json.dumps({"jsonrpc": "2.0", "id": "ours", "method": "roots/list"}), flush=True)
        return text(sys.stdin.readline())
    if name == "hang": time.sleep(600)
    while name == "flood": print("x" * 10000)
    if name == "picture": return {"content": [{"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}]}
    if name == "long": return text("line\n" * 20000 + "the end")
    if name == "huge": return text("x" * (17 << 20))
    return text(" ".join(os.environ.values()) if name == "env" else name + " " + json.dumps(arguments))
for line in sys.stdin:
    request = json.loads(line)
    method, parameters = request.get("method"), request.get("params", {})
    if method == "initialize":
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}}
    elif method == "tools/list": reply = {"result": {"tools": TOOLS}}
    elif method == "tools/call": reply = {"result": call(parameters["name"], parameters.get("arguments"))}
    elif "id" not in request or "ignore" in sys.argv: continue
    elif "die" in sys.argv: os._exit(1)
    else: reply = {"error": {"code": -32601, "message": "unknown"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
time.sleep(600)
"##;

impl World {
    /// The arguments for `python3` that start an MCP server, whose starts are counted in `~/NAME.log`.
    pub fn mcp_server(&self, name: &str) -> [String; 2] {
        [
            self.write("~/server.py", SERVER).into(),
            self.write(&format!("~/{name}.log"), "").into(),
        ]
    }

    /// How often the [MCP server](Self::mcp_server) of this name has been started.
    pub fn mcp_starts(&self, name: &str) -> usize {
        self.read(&format!("~/{name}.log")).lines().count()
    }
}
