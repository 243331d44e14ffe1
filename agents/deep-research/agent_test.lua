local test = require("ghost.test")

local URL = "https://example.org/cones"
local FACT = "Cone 6 stoneware matures at 1222 degrees Celsius."
local QUESTION = "At what temperature does cone 6 stoneware mature?"

---@param t ghost.Test
local function web(t)
  t:search_results({ { url = URL, title = "Cones", text = FACT } })
  t:stub_agent("deep-research-reflection")
end

test("searches, reads, reports, and hands its findings on", function(t)
  web(t)
  t:reply(
    test.call("web_search", { query = "cone 6" }),
    test.call("web_fetch", { url = URL }),
    test.call("report_findings", { report = FACT, sources = { { url = URL } } })
  )

  local run = t:run({ prompt = QUESTION })

  t:contains(run.requests[3].prompt, FACT)
  t:contains(t:read(t:files("research")[1]), FACT)
  t:contains(run.spawns, { agent = "deep-research-reflection", args = { report = FACT } })
end)

test("opens no address that the model made up", function(t)
  web(t)
  t:reply(
    test.call("web_fetch", { url = URL }),
    test.call("report_findings", { report = "Nothing was found.", sources = json.array() })
  )
  t:contains(t:run({ prompt = QUESTION }).refusals, "is not an address that the user")
end)

test("a model that never reports fails the run", function(t)
  t:reply(function() return "It is hot." end)
  t:equal(t:run({ prompt = QUESTION, fails = "never called report_findings" }).spawns, {})
end)

test("a small model only picks passages", { small = true, context_window = 4096 }, function(t)
  web(t)
  t:reply(function() return { label = "answer" } end)

  local run = t:run({ prompt = QUESTION })

  t:contains(run.result, FACT)
  t:equal(run.spawns[1].args.sources[1].url, URL)
end)
