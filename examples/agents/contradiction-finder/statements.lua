-- The statements in memory, and the pairs of them that are alike enough to be worth a question.
local statements = {}

local MAX_BYTES = 400
local COMMON = 20 -- a word in more statements than this says little, and would make pairs explode
local SHARED = 2 -- words that a pair must have in common

local FILLER = {}
for word in ("the and for with has have had was were are not that this from its"):gmatch("%a+") do
  FILLER[word] = true
end

local function add(all, title, text)
  local body = text:gsub("^%-%-%-\n.-\n%-%-%-\n", ""):gsub("<!%-%-.-%-%->", ""):gsub("```.-```", "")
  for line in body:gsub("([.!?]) +(%u)", "%1\n%2"):gmatch("[^\r\n]+") do
    local said = #line <= MAX_BYTES and line:match("^[%s*-]*([^#%s].*%S)")
    if said and not line:find("^#") then all[#all + 1] = { title = title, text = said } end
  end
end

---@param ctx ghost.Context
function statements.read(ctx)
  local all, paths = {}, ctx:list_files("notes")
  paths[#paths + 1] = "OPERATOR.md"
  for _, path in ipairs(paths) do
    local read, text = pcall(ctx.call_tool, ctx, "file_read", { path = path })
    if read then add(all, path:match("([^/]*)%.md$"), text) else print(text) end
  end
  return all
end

--- Each `{ a, b }`, those with the most words in common first.
function statements.pairs(all)
  local holders = {}
  for index, statement in ipairs(all) do
    statement.words = {}
    for word in (statement.title .. " " .. statement.text):lower():gmatch("[%a\128-\255]+") do
      if #word > 2 and not FILLER[word] and not statement.words[word] then
        statement.words[word], holders[word] = true, holders[word] or {}
        table.insert(holders[word], index)
      end
    end
  end
  local found = {}
  for index, a in ipairs(all) do
    local near = {}
    for word in pairs(a.words) do
      for _, other in ipairs(#holders[word] <= COMMON and holders[word] or {}) do
        if other > index then near[other] = true end
      end
    end
    for other in pairs(near) do
      local b, shared = all[other], 0
      for word in pairs(a.words) do shared = shared + (b.words[word] and 1 or 0) end
      if shared >= SHARED and a.text ~= b.text then
        found[#found + 1] = { a = a, b = b, shared = shared, order = index * #all + other }
      end
    end
  end
  table.sort(found, function(x, y)
    if x.shared ~= y.shared then return x.shared > y.shared end
    return x.order < y.order
  end)
  return found
end

return statements
