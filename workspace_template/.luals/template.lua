---@meta ghost.template
-- Ghost keeps this file up to date, and overwrites any edit.

---@class ghost.Template
local template = {}

--- Fills {{key}} in one pass, and leaves unknown keys alone.
---@param text string
---@param vars? table
---@return string
function template.render(text, vars) end

return template
