-- A chat as text of a bounded size. The user's words and the scored replies are cut last.
local SHORTEST = 160 -- bytes of a message

--- The start and end of a text, within `size` bytes.
local function cut(text, size)
  text = text:gsub("%s+", " ")
  if #text <= size then return text end
  local head, tail = utf8.offset(text, 0, size * 2 // 3), utf8.offset(text, 0, #text - size // 3)
  return text:sub(1, head - 1) .. " … " .. text:sub(tail)
end

local function line(message, size)
  if message.role == "user" then
    return (message.operator and "User: " or "Someone else: ") .. cut(message.content, size * 3)
  end
  local score = message.score and ("\n(The user scored this %d/10.)"):format(message.score) or ""
  return "Assistant: " .. cut(message.content, size) .. score
end

return function(messages, room)
  local shown = {}
  for _, message in ipairs(messages) do
    if message.role ~= "tool" and message.content:find("%S") then shown[#shown + 1] = message end
  end
  local size, lines, total = room // 4, {}, 0
  repeat
    total = 0
    for index, message in ipairs(shown) do
      lines[index] = line(message, math.max(size, SHORTEST))
      total = total + #lines[index] + 1
    end
    size = size // 2
  until total <= room or size * 2 <= SHORTEST

  -- Still too long: leave out unscored replies, then whatever is oldest.
  for _, anything in ipairs({ false, true }) do
    for index, message in ipairs(shown) do
      if total > room and lines[index] and (anything or not (message.operator or message.score)) then
        total, lines[index] = total - #lines[index] - 1, false
      end
    end
  end
  local kept = {}
  for _, text in ipairs(lines) do kept[#kept + 1] = text or nil end
  return table.concat(kept, "\n")
end
