-- Run these with: ghost agent test AGENT_NAME
local test = require("ghost.test")

test("saves a task", function(t)
  t:chat("studio", { "Nice weather. I will order more clay." })
  t:reply({ tasks = { "I will order more clay." } })

  local run = t:run({ chat = "studio" })

  t:equal(run.result, { saved = 1 })
  t:contains(t:read("notes/Tasks.md"), "- I will order more clay.")
end)

test("saves nothing that the model made up", function(t)
  t:chat("studio", { "Nice weather." })
  t:reply({ tasks = { "I will sell the kiln." } })

  local run = t:run({ chat = "studio" })

  t:equal(#run.refusals, 1)
  t:equal(run.files, {})
end)
