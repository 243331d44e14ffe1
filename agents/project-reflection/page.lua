-- A reflection as it is put together: each point once, dated by its newest source.
local page = {}
page.__index = page

page.SECTIONS = {
  { key = "conventions", title = "Conventions" },
  { key = "gotchas", title = "Gotchas" },
  { key = "retries", title = "Steps that take several tries" },
  { key = "architecture", title = "Architecture" },
}

local function one_line(text)
  return (text:gsub("%s+", " "):gsub("^ ", ""):gsub(" $", ""))
end

local function key_of(text)
  return (one_line(text):lower():gsub("[.!]$", ""))
end

function page.new(known)
  local self = setmetatable({ known = {}, points = {}, by_key = {} }, page)
  for line in known:gmatch("[^\n]+") do
    local text = line:gsub("^%s*[-*+] ", ""):gsub(" %(%d%d%d%d%-%d%d%-%d%d[^()]*%)%s*$", "")
    self.known[key_of(text)] = true
  end
  return self
end

function page:knows(text)
  return self.known[key_of(text)]
end

-- The section that holds this text already, if any.
function page:section_of(text)
  local point = self.by_key[key_of(text)]
  return point and point.section
end

function page:add(section, text, item)
  local key = key_of(text)
  if key == "" or self.known[key] then
    return
  end
  local point = self.by_key[key]
  if not point then
    point = { section = section, text = one_line(text), newest = item, seen = {}, sessions = 0 }
    self.by_key[key] = point
    table.insert(self.points, point)
  end
  if item.date > point.newest.date then
    point.newest = item
  end
  if item.kind == "handoff" and not point.seen[item] then
    point.seen[item] = true
    point.sessions = point.sessions + 1
  end
end

-- Empty if there is nothing new.
function page:render()
  if #self.points == 0 then
    return ""
  end
  local parts = {}
  for _, section in ipairs(page.SECTIONS) do
    local lines = {}
    for _, point in ipairs(self.points) do
      if point.section == section.key then
        local note = point.newest.date
          .. (point.sessions > 1 and (", in %d sessions"):format(point.sessions) or "")
          .. (point.newest.stale and ", possibly stale" or "")
        table.insert(lines, ("- %s (%s)"):format(point.text, note))
      end
    end
    local body = #lines > 0 and table.concat(lines, "\n") or "Nothing new."
    table.insert(parts, "## " .. section.title .. "\n\n" .. body)
  end
  return table.concat(parts, "\n\n")
end

return page
