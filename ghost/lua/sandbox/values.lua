-- Values at the boundary: JSON going out, the tagged bytes of values.py coming in.
-- Scripts share the standard libraries and may change them, so each function is captured here.
local concat, sort = table.concat, table.sort
local find, format, gsub, unpack = string.find, string.format, string.gsub, string.unpack
local huge, math_type, utf8_len = math.huge, math.type, utf8.len

local values = {
  limits = nil, -- set by the host's first message
  handles = {}, -- the functions and objects that the host can name, by number
}

local null = setmetatable({}, {
  __tostring = function() return "null" end,
  __newindex = function() error("json.null cannot be changed", 2) end,
  __metatable = false,
})
local lists = setmetatable({}, { __mode = "k" })
values.null = null

function values.mark_list(list)
  lists[list] = true
  return list
end

local function decode(data, at)
  local tag, value
  tag, at = unpack("c1", data, at)
  if tag == "s" then return unpack("<s4", data, at) end
  if tag == "i" then return unpack("<i8", data, at) end
  if tag == "d" then return unpack("<d", data, at) end
  if tag == "t" or tag == "f" then return tag == "t", at end
  if tag == "n" then return null, at end
  if tag == "-" then return nil, at end
  value, at = unpack("<I4", data, at)
  if tag == "h" then return values.handles[value], at end
  local result = {}
  if tag == "[" then
    lists[result] = true
    for index = 1, value do result[index], at = decode(data, at) end
  else
    for _ = 1, value do
      local key
      key, at = unpack("<s4", data, at)
      result[key], at = decode(data, at)
    end
  end
  return result, at
end

--- Each value in `data`.
function values.decode(data, at)
  at = at or 1
  if at > #data then return end
  local value, rest = decode(data, at)
  return value, values.decode(data, rest)
end

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
for code = 0, 31 do
  local char = string.char(code)
  ESCAPES[char] = ESCAPES[char] or format("\\u%04x", code)
end

--- A JSON string. It does not check the encoding: the host replaces what is not UTF-8.
function values.quote(text)
  return '"' .. gsub(text, '[\0-\31"\\]', ESCAPES) .. '"'
end
local quote = values.quote

local function float(number)
  local text
  for digits = 15, 17 do
    text = format("%." .. digits .. "g", number)
    if tonumber(text) == number then break end
  end
  return find(text, "[.e]") and text or text .. ".0"
end

--- `value` as JSON, with keys sorted. No metamethod runs.
--- `on_function` gives the text that stands for a function; without it, one is an error.
function values.encode(value, on_function)
  local limits = values.limits
  local parts, count, bytes, items = {}, 0, 0, 0
  local open, path = {}, {}

  local function fail(problem, depth)
    local place = ""
    for level = 1, depth < 8 and depth or 8 do
      local key = path[level]
      place = place .. format(type(key) == "string" and ".%.40s" or "[%d]", key)
    end
    error(place == "" and problem or problem .. " (at " .. gsub(place, "^%.", "") .. ")", 0)
  end

  local function put(text)
    count, bytes = count + 1, bytes + #text
    parts[count] = text
    if bytes > limits.bytes then
      fail(format("a value is larger than the limit of %d MB", limits.bytes >> 20), 0)
    end
  end

  local function put_string(text, depth)
    if #text > limits.bytes then put(text) end -- fails at once, before a copy is made
    local valid, position = utf8_len(text)
    if not valid then
      fail(format(
        "a string is not valid UTF-8 at byte %d; cut text with utf8.offset, not in a character",
        position), depth)
    end
    put(quote(text))
  end

  local function shape(tbl, depth)
    local keys, size, last = {}, 0, 0
    for key in next, tbl do
      if type(key) == "string" then
        keys[#keys + 1] = key
      elseif math_type(key) == "integer" and key > 0 then
        size, last = size + 1, key > last and key or last
      else
        fail("a table's keys must be strings, or 1, 2, 3 and so on", depth)
      end
    end
    if size > 0 and #keys > 0 then
      fail(format("a table mixes list items with the key '%.40s'", keys[1]), depth)
    elseif size < last then
      fail("a list has a gap; remove the nil, or use json.null", depth)
    end
    return keys, size
  end

  local function write(item, depth)
    items = items + 1
    if items > limits.items then
      fail(limits.too_many_items, 0)
    end
    local kind = type(item)
    if kind == "string" then return put_string(item, depth) end
    if kind == "nil" or rawequal(item, null) then return put("null") end
    if kind == "boolean" or math_type(item) == "integer" then return put(tostring(item)) end
    if kind == "number" then
      if item ~= item or item == huge or item == -huge then
        fail("a number is NaN or infinite", depth)
      end
      return put(float(item))
    end
    if kind == "function" and on_function then return put(on_function(item)) end
    if kind ~= "table" then fail("a " .. kind .. " cannot be turned into JSON", depth) end
    if open[item] then fail("a table contains itself", depth) end
    if depth >= limits.depth then
      fail(format("tables are nested deeper than the limit of %d", limits.depth), 0)
    end

    open[item] = true
    local keys, size = shape(item, depth)
    if size > 0 or (lists[item] and #keys == 0) then
      put("[")
      for index = 1, size do
        if index > 1 then put(",") end
        path[depth + 1] = index
        write(rawget(item, index), depth + 1)
      end
      put("]")
    else
      sort(keys)
      put("{")
      for index, key in ipairs(keys) do
        if index > 1 then put(",") end
        put_string(key, depth)
        put(":")
        path[depth + 1] = key
        write(rawget(item, key), depth + 1)
      end
      put("}")
    end
    open[item] = nil
  end

  write(value, 0)
  return concat(parts)
end

return values
