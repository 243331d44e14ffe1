-- One page for the last seven days of the diary: highlights, decisions and open questions.
-- The model only chooses among entries, so every line of the page is the diary's own.
--   { cron = "0 18 * * 0", run = "weekly-digest" }
local HIGHLIGHTS = 5
local BATCH = 15 -- entries in one question, which then fits a window of 4,096 tokens
local SAMPLE_BYTES = 240

local function head(text, bytes)
  if #text <= bytes then return text end
  return text:sub(1, utf8.offset(text, 0, bytes + 1) - 1) .. "…"
end

--- Adds one day's entries, decisions and questions to `week`.
local function read_day(week, date, text)
  local entry, list
  for line in text:gmatch("[^\r\n]+") do
    if line:find("^##? ") then
      entry, list = nil, nil
    elseif week[line] then
      list = week[line]
    elseif list and line:find("^%- ") then
      list[#list + 1] = { date = date, text = line:sub(3) }
    elseif entry then
      entry.text = entry.text .. " " .. line
    elseif line:find("%S") then
      entry = { date = date, text = line }
      table.insert(week.entries, entry)
    end
  end
end

--- The entries of `batch` that the model picks, in their own order.
---@param ctx ghost.Context
local function pick(ctx, batch)
  if #batch <= HIGHLIGHTS then return batch end
  local lines, numbers = {}, {}
  for number, entry in ipairs(batch) do
    lines[number], numbers[number] = number .. ". " .. head(entry.text, SAMPLE_BYTES), number
  end
  local answer = ctx:ask({
    system = ("Give the numbers of the %d diary entries that will matter most in a month.")
      :format(HIGHLIGHTS),
    prompt = table.concat(lines, "\n"),
    schema = {
      type = "object",
      required = { "numbers" },
      properties = {
        numbers = {
          type = "array", minItems = 1, maxItems = HIGHLIGHTS,
          items = { type = "integer", enum = numbers },
        },
      },
    },
  })
  local chosen, picked = {}, {}
  for _, number in ipairs(answer.numbers) do chosen[number] = true end
  for number, entry in ipairs(batch) do picked[#picked + 1] = chosen[number] and entry or nil end
  return picked
end

--- A busy week goes through rounds, so that no question outgrows the model's window.
local function highlights(ctx, entries)
  while #entries > HIGHLIGHTS do
    local kept = {}
    for first = 1, #entries, BATCH do
      local picked = pick(ctx, table.move(entries, first, first + BATCH - 1, 1, {}))
      table.move(picked, 1, #picked, #kept + 1, kept)
    end
    entries = kept
  end
  return entries
end

local function section(title, items)
  if #items == 0 then return "" end
  local lines = {}
  for index, item in ipairs(items) do lines[index] = ("- %s ([[%s]])"):format(item.text, item.date) end
  return ("\n## %s\n\n%s\n"):format(title, table.concat(lines, "\n"))
end

---@type ghost.Agent
return {
  name = "weekly-digest",
  description = "Sums up the last seven days of the diary in one page under digests/.",
  tools = { "file_read", "file_write" },

  run = function(ctx)
    local start = os.date("*t")
    start.day = start.day - 6
    local first, today = os.date("%Y-%m-%d", os.time(start)), os.date("%Y-%m-%d")
    local week = { entries = {}, ["Decisions:"] = {}, ["Open questions:"] = {} }
    for _, path in ipairs(ctx:list_files("diary")) do
      local date = path:match("(%d%d%d%d%-%d%d%-%d%d)%.md$")
      if date and date >= first and date <= today then
        read_day(week, date, ctx:call_tool("file_read", { path = path }))
      end
    end
    if #week.entries == 0 then return "The diary has nothing for this week." end

    local path = "digests/" .. today .. ".md"
    ctx:call_tool("file_write", {
      path = path,
      content = ("# %s to %s\n"):format(first, today)
        .. section("Highlights", highlights(ctx, week.entries))
        .. section("Decisions", week["Decisions:"])
        .. section("Open questions", week["Open questions:"]),
    })
    return path
  end,
}
