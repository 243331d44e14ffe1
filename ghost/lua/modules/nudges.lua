--- ghost.nudges: makes functions for `pre_turn` and `on_end_turn`.
--- Each takes the loop's `state`, and gives nil, a string, or a table with `text` and flags.
local nudges = {}

local function expect(value, kind, what)
  if type(value) ~= kind then
    error(("nudges.%s must be a %s, not %s"):format(what, kind, type(value)), 0)
  end
  return value
end

--- `options`, once it has the keys of `kinds` and no others. A kind ending in ? may be left out.
local function checked(name, options, kinds)
  expect(options, "table", name .. ": the options")
  for key in pairs(options) do
    if not kinds[key] then
      local known = {}
      for option in pairs(kinds) do known[#known + 1] = option end
      table.sort(known)
      error(("nudges.%s: unknown key '%s'. Choose from: %s."):format(
        name, tostring(key), table.concat(known, ", ")), 0)
    end
  end
  for key, kind in pairs(kinds) do
    if options[key] ~= nil or kind:sub(-1) ~= "?" then
      expect(options[key], kind:match("%a+"), ("%s: '%s'"):format(name, key))
    end
  end
  return options
end

local function fill(message, vars)
  return (message:gsub("{([%w_]+)}", vars))
end

--- Joins what the given nudges say in one <system-reminder> block, and keeps their flags.
function nudges.compose(...)
  local parts = table.pack(...)
  for index = 1, parts.n do
    if parts[index] then expect(parts[index], "function", "compose: argument " .. index) end
  end
  return function(state)
    local texts, joined = {}, { temporal_fired = false, context_pressure_fired = false }
    for index = 1, parts.n do
      local said = parts[index] and parts[index](state)
      if type(said) == "table" then
        joined.temporal_fired = joined.temporal_fired or said.temporal_fired == true
        joined.context_pressure_fired = joined.context_pressure_fired
          or said.context_pressure_fired == true
        said = said.text
      end
      if said and said ~= "" then texts[#texts + 1] = said end
    end
    if #texts == 0 then return nil end
    joined.text = "<system-reminder>\n" .. table.concat(texts, "\n\n") .. "\n</system-reminder>"
    return joined
  end
end

--- Gives the message of the tightest rule reached. Fills {remaining} and {iteration}.
---@param rules { remaining: integer, message: string }[]
function nudges.iteration_countdown(rules)
  expect(rules, "table", "iteration_countdown: the rules")
  for _, rule in pairs(rules) do
    checked("iteration_countdown", rule, { remaining = "number", message = "string" })
  end
  return function(state)
    local tightest
    for _, rule in ipairs(rules) do
      local tighter = not tightest or rule.remaining < tightest.remaining
      if tighter and state.remaining <= rule.remaining then tightest = rule end
    end
    return tightest
      and fill(tightest.message, { remaining = state.remaining, iteration = state.iteration })
  end
end

--- Fires each turn once the time has passed, moving down the list and staying on its last
--- message. Fills {minutes}.
---@param options { after_seconds: number, messages: string[] }
function nudges.temporal(options)
  checked("temporal", options, { after_seconds = "number", messages = "table" })
  local messages = options.messages
  for index = 1, math.max(#messages, 1) do
    expect(messages[index], "string", "temporal: message " .. index)
  end
  return function(state)
    if state.elapsed_seconds < options.after_seconds then return nil end
    local message = messages[math.min((state.temporal_fire_count or 0) + 1, #messages)]
    local minutes = math.floor(state.elapsed_seconds / 60)
    return { text = fill(message, { minutes = minutes }), temporal_fired = true }
  end
end

--- Fires once, when the last request filled that share of the context window.
---@param options { threshold_pct: number, message: string }
function nudges.context_pressure(options)
  checked("context_pressure", options, { threshold_pct = "number", message = "string" })
  if options.threshold_pct < 0 or options.threshold_pct > 1 then
    error("nudges.context_pressure: 'threshold_pct' must be from 0 to 1, such as 0.8", 0)
  end
  return function(state)
    local window = state.context_window or 0
    if state.context_pressure_fired or window <= 0 then return nil end
    if (state.last_input_tokens or 0) / window < options.threshold_pct then return nil end
    return { text = options.message, context_pressure_fired = true }
  end
end

--- Gives the current to-do list, if there is one.
function nudges.todo_list()
  return function(state)
    if state.todo_text ~= "" then return state.todo_text end
    return nil
  end
end

--- For `on_end_turn`: rejects an ending while the list is empty or unfinished, unless `temporal`
--- has told the model to stop. Fills {incomplete}.
---@param options? { no_todo?: string, incomplete?: string }
function nudges.progress_gate(options)
  options = checked("progress_gate", options or {}, { no_todo = "string?", incomplete = "string?" })
  return function(state)
    if (state.temporal_fire_count or 0) > 0 then return nil end
    local summary = state.todo_summary
    if not summary or summary.total == 0 then
      return options.no_todo or "Plan the work with the todo tool before you finish."
    end
    if summary.incomplete == 0 then return nil end
    local message = options.incomplete or "Items still open on your list: {incomplete}. Go on."
    return fill(message, { incomplete = summary.incomplete })
  end
end

-- `state` knows tools by their own names, which an agent may list under these.
local ALIASES = { run_shell_command = "shell", read_file = "file_read", write_file = "file_write" }

local function by_tool(map, tool)
  return map and (map[tool] or map[ALIASES[tool]]) or 0
end

--- For `on_end_turn`: rejects an ending until one of `tools` has been called. After so many
--- `reminders`, two by default, it fails the run.
---@param options { tools: string[], message?: string, reminders?: integer }
function nudges.tool_gate(options)
  checked("tool_gate", options, { tools = "table", message = "string?", reminders = "number?" })
  local tools, left = options.tools, options.reminders or 2
  for index = 1, math.max(#tools, 1) do expect(tools[index], "string", "tool_gate: tool " .. index) end
  return function(state)
    for _, tool in ipairs(tools) do
      if by_tool(state.tool_counts, tool) > 0 then return nil end
    end
    left = left - 1
    if left < 0 then
      error("the model gave no usable answer: it never called " .. table.concat(tools, " or ")
        .. ". If it is poor at tool calls, set small = true for it in the config.", 0)
    end
    return options.message
      or ("You have not finished. Make a tool call to %s."):format(table.concat(tools, ", or to "))
  end
end

--- Fires while a tool has been used, but fewer than `min` times. Fills {tool}, {count}, {min}.
---@param options { tool: string, min: integer, message?: string }
function nudges.tool_count(options)
  checked("tool_count", options, { tool = "string", min = "number", message = "string?" })
  return function(state)
    local count = by_tool(state.tool_counts, options.tool)
    if count == 0 or count >= options.min then return nil end
    local message = options.message or "Calls of {tool} so far: {count}. Make at least {min}."
    return fill(message, { tool = options.tool, count = count, min = options.min })
  end
end

--- Fires when `window` whole turns have gone by without the tool. Fills {tool} and {window}.
---@param options { tool: string, window: integer, message: string }
function nudges.recency(options)
  checked("recency", options, { tool = "string", window = "number", message = "string" })
  return function(state)
    local turns_without = state.iteration - 1 - by_tool(state.tool_last_used, options.tool)
    if turns_without < options.window then return nil end
    return fill(options.message, { tool = options.tool, window = options.window })
  end
end

return nudges
