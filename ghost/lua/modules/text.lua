--- ghost.text: cuts text without breaking a character.
local text = {}

--- The longest start of `whole` that has at most so many bytes.
---@param whole string
---@param bytes integer
---@return string
function text.head(whole, bytes)
  if #whole <= bytes then return whole end
  return whole:sub(1, utf8.offset(whole, 0, bytes + 1) - 1)
end

return text
