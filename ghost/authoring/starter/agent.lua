-- Lists what people in a chat said they would do. Change it into the agent that you want.
local TASKS = {
  type = "object",
  required = { "tasks" },
  properties = { tasks = { type = "array", items = { type = "string" } } },
}

---@type ghost.Agent
return {
  name = "AGENT_NAME",
  description = "Keeps a note of what people said they would do.",
  tools = { "note_write" },

  run = function(ctx)
    local saved = 0
    for _, message in ipairs(ctx:new_messages()) do
      if message.role == "user" then
        local answer = ctx:ask({
          system = read_file("prompt.md"),
          prompt = message.content,
          schema = TASKS,
        })
        for _, task in ipairs(answer.tasks) do
          -- The tool refuses a quote that nobody said, and pcall lets the run go on.
          local ok = pcall(ctx.call_tool, ctx, "note_write", {
            action = "append",
            title = "Tasks",
            body = "- " .. task,
            evidence = { task },
          })
          if ok then saved = saved + 1 end
        end
      end
    end
    return { saved = saved }
  end,
}
