---@meta ghost.text
-- Ghost keeps this file up to date, and overwrites any edit.

---@class ghost.Text
local text = {}

--- The longest start of `whole` that has at most so many bytes. It breaks no character.
---@param whole string
---@param bytes integer
---@return string
function text.head(whole, bytes) end

return text
