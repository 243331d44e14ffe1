local test = require("ghost.test")

local URL = "https://example.org/cones"
local FACT = "Cone 6 stoneware matures at 1222 degrees Celsius."
local SMALL = { small = true, context_window = 8192 }

---@param t ghost.Test
local function memory(t)
  t:write("OPERATOR.md", "# Operator\n\n- Ines is a potter.\n")
  t:write("notes/Kiln.md", "The kiln is called Bertha.\n")
end

test("replies with memory in its prompt and the chat as its messages", function(t)
  memory(t)
  t:chat("c", { "Hello.", { role = "assistant", content = "Hi." }, "What is my kiln called?" })
  t:reply("Bertha.")

  local run = t:run({ chat = "c" })

  t:equal(run.result, "Bertha.")
  t:contains(run.requests[1].system, "Ines is a potter.")
  t:contains(run.requests[1].system, "called Bertha")
  t:lacks(run.requests[1].system, "What is my kiln called?")
  t:equal(#run.requests[1].messages, 3)
end)

test("starts research when the model asks", function(t)
  t:stub_agent("deep-research")
  t:reply(test.call("start_research", { question = "Why do glazes craze?" }), "Started.")
  local run = t:run({ prompt = "Please look into crazing." })
  t:contains(run.spawns, { agent = "deep-research", args = { prompt = "Why do glazes craze?" } })
end)

test("says how to use it when there is no message", function(t)
  t:equal(t:run({ fails = "there is no message" }).requests, {})
end)

test("a small model gets one call, whose system prompt is the same each turn", SMALL, function(t)
  memory(t)
  t:reply("Bertha.", "Hello.")

  local first, second = t:run({ prompt = "What is my kiln called?" }), t:run({ prompt = "Hi" })

  t:contains(first.requests[1].system, "Ines is a potter.")
  t:contains(first.requests[1].prompt, "called Bertha")
  t:equal(first.requests[1].system, second.requests[1].system)
  t:equal(first.requests[1].tools, {})
end)

test("a small model is told when memory has nothing on a question", SMALL, function(t)
  memory(t)
  t:reply(function() return "Fine." end)
  t:contains(t:run({ prompt = "Who is my sister?" }).requests[1].prompt, "Never guess")
  t:lacks(t:run({ prompt = "What is my kiln called?" }).requests[1].prompt, "Never guess")
end)

test("for a small model the script reads pages and searches", SMALL, function(t)
  t:search_results({ { url = URL, title = "Cones", snippet = "A chart.", text = FACT } })
  t:reply(function() return "Fine." end)
  t:contains(t:run({ prompt = "When does stoneware mature? " .. URL }).requests[1].prompt, FACT)
  t:contains(t:run({ prompt = "Search the web for cones" }).requests[1].prompt, "A chart.")
  t:contains(t:run({ prompt = "Read https://example.org/gone" }).requests[1].prompt, "could not")
end)

test("for a small model the script starts research, on request only", SMALL, function(t)
  t:stub_agent("deep-research")
  local run = t:run({ prompt = "Could you please research why glazes craze" })
  t:contains(run.spawns, { args = { prompt = "why glazes craze" } })
  t:reply("Indeed.")
  t:equal(t:run({ prompt = "Research shows that glazes craze." }).spawns, {})
end)
