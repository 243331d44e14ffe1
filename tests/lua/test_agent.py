from contextlib import ExitStack

import pytest

from ghost.base.errors import InputError, LimitError, ScriptError
from ghost.lua.agent import AgentLimits, Compaction, open_agent
from ghost.lua.library import find_agent, find_skill, list_agents


@pytest.fixture
def load(workspace, world, write):
    """Opens an agent that has `extra` on line 3."""
    with ExitStack() as stack:

        def load(extra=""):
            source = f"return {{\nname = 'a', description = 'd', build = print,\n{extra}\n}}"
            write("ws/agents/a/agent.lua", source)
            return stack.enter_context(open_agent(workspace, "a", **world))

        yield load


def test_defaults(load, workspace):
    agent, _ = load("tools = {}, skills = {}, custom_tools = {}")
    assert (agent.name, agent.folder) == ("a", workspace.root / "agents" / "a")
    assert (agent.max_iterations, agent.tools, agent.custom_tools) == (50, (), {})
    assert (agent.limits, agent.compaction) == (AgentLimits(900, 500_000, 128), Compaction())
    assert (agent.review, agent.run, agent.model) == (False, None, None)


def test_aliases_and_implied_tools(load, write):
    write("bundled/skills/s/skill.md")
    agent, _ = load("tools = {'run_shell_command', 'shell', 'write_file'}, skills = {'s'}")
    assert agent.tools == ("shell", "file_write", "file_read", "diary_append", "identity_update")


def test_both_forms_of_custom_tools_give_one_shape(load):
    rest = "description = 'd', terminal = true, handler = function(_, args) return args.z end"
    listed, worker = load(f"""custom_tools = {{ {{ name = 't', {rest}, parameters = {{
      {{name = 'z', type = 'string', description = 'Z', required = true}},
      {{name = 'a', type = 'integer'}} }} }} }}""")
    mapped, _ = load(f"""custom_tools = {{ t = {{ {rest}, parameters = {{
      type = 'object', required = {{'z'}}, properties = {{
        z = {{type = 'string', description = 'Z'}}, a = {{type = 'integer'}} }} }} }} }}""")
    tool = listed.custom_tools["t"]
    assert tool.parameters == mapped.custom_tools["t"].parameters
    assert list(mapped.custom_tools["t"].parameters["properties"]) == ["z", "a"]
    assert tool.terminal
    assert worker.call(tool.handler, None, {"z": "hi"}) == "hi"


def tool(parameters):
    return f"custom_tools = {{t = {{description = 'd', handler = print, {parameters}}}}}"


def test_empty_tables_in_a_schema_take_the_right_type(load):
    agent, _ = load(
        tool("""parameters = {required = {}, properties = {
          required = {}, x = {type = 'object', properties = json.array(), required = {}}}}""")
    )
    assert agent.custom_tools["t"].parameters == {
        "type": "object",
        "required": [],
        "properties": {"required": {}, "x": {"type": "object", "properties": {}, "required": []}},
    }


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("max_iteration = 3", "Did you mean 'max_iterations'"),
        ("max_iterations = 2.5", "whole number"),
        ("tools = 'shell'", "list of names"),
        ("skills = {'nope'}", "no skill named 'nope'"),
        ("run = 'x'", "must be a function"),
        ("review = 'yes'", "true or false"),
        ("reasoning_effort = 'hgih'", "Did you mean 'high'"),
        ("limits = {second = 1}", "Did you mean 'seconds'"),
        ("limits = {memory_mb = 1e6}", "4 to 1,024"),
        ("limits = 5", "must be a table"),
        ("custom_tools = {t = {description = 'd'}}", "custom_tools.t: 'handler' is required"),
        ("custom_tools = {{description = 'd'}}", "'name' is required"),
        ("custom_tools = {['a b'] = {}}", "letters, digits"),
        ("tools = {'t'}, " + tool(""), "another tool named 't'"),
        (tool("parameters = {properties = {a = {type = 'text'}}}"), "properties.a.type"),
        (tool("parameters = {a = {type = 'string'}}"), "must look like"),
        (tool("parameters = {properties = {a = {['$ref'] = 'other.json'}}}"), "point inside"),
        (tool("parameters = {properties = {a = print}}"), "cannot hold a function"),
    ],
)
def test_mistakes_name_the_line(load, extra, expected):
    with pytest.raises(ScriptError, match=rf"agents/a/agent\.lua:3: .*{expected}"):
        load(extra)


@pytest.mark.parametrize(
    ("source", "expected"),
    [("", "it returns nil"), ("return {name = 'a', description = 'd'}", "needs a 'build'")],
)
def test_incomplete_agents(workspace, world, write, source, expected):
    write("ws/agents/a/agent.lua", source)
    with pytest.raises(ScriptError, match=expected), open_agent(workspace, "a", **world):
        pass


def test_the_agents_own_limits_apply(load):
    hungry = "run = function() return #('x'):rep(20 << 20) end"
    agent, worker = load(hungry)
    assert worker.call(agent.run) == 20 << 20
    agent, worker = load(f"limits = {{memory_mb = 8}}, {hungry}")
    with pytest.raises(LimitError, match="8 MB"):
        worker.call(agent.run)
    agent, worker = load("limits = {seconds = 0.1}, run = function() while true do end end")
    with pytest.raises(LimitError, match=r"0\.1 seconds"):
        worker.call(agent.run)


def test_read_file_stays_in_the_folder(load, write):
    prompt = write("ws/agents/a/prompt.md", "\ufeffone\r\ntwo")
    secret = write("ws/agents/secret.md", "secret")
    (prompt.parent / "link.md").symlink_to(secret)
    agent, worker = load("run = function(name) return read_file(name) end")
    assert worker.call(agent.run, "prompt.md") == "one\ntwo"
    for name in ("../secret.md", str(secret), "link.md", "a\0b"):
        with pytest.raises(ScriptError, match=r"agent\.lua:3: read_file: .* is outside"):
            worker.call(agent.run, name)
    for name in ("promt.md", ".", "x" * 5000):
        with pytest.raises(ScriptError, match=r"no such file.*prompt\.md"):
            worker.call(agent.run, name)


def test_skills(load, workspace, write):
    write("bundled/skills/s/skill.md", "bundled")
    write(
        "ws/skills/s/SKILL.md",
        "\ufeff---\r\ndescription: >\r\n  a\r\n  b\r\n---\r\n\r\nx\r\n---\r\n",
    )
    skill = find_skill(workspace, "s")
    assert (skill.description, skill.body) == ("a b", "x\n---")
    agent, worker = load("run = load_skill")
    assert worker.call(agent.run, "s") == "x\n---"
    write("ws/skills/bad/skill.md", "---\nname: bad\ndescription: see: this\n---\nx")
    with pytest.raises(InputError, match=r"skill\.md, line 3: invalid front matter"):
        find_skill(workspace, "bad")


def test_finding_agents(workspace, write):
    write("bundled/agents/digest/agent.lua")
    expected = {
        "digest": write("ws/agents/digest/agent.lua").parent,
        "other": write("bundled/agents/other/agent.lua").parent,
        "scout": write("ws/skills/research/agents/scout/agent.lua").parent,
    }
    (workspace.root / "agents" / "link").symlink_to(write("outside/agent.lua").parent)
    assert list_agents(workspace) == expected
    assert {name: find_agent(workspace, name) for name in expected} == expected
    for name, problem in [
        ("digets", "Did you mean 'digest'"),
        ("../../outside", "no agent"),
        ("link", "link that leaves"),
    ]:
        with pytest.raises(InputError, match=problem):
            find_agent(workspace, name)
