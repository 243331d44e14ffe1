---@meta ghost.dates
-- Ghost keeps this file up to date, and overwrites any edit.

---@class ghost.Dates
local dates = {}

--- The relative times in `text`, with byte positions.
---@param text string
---@param time string RFC 3339: when it was said.
---@return { first: integer, last: integer, words: string, date: string }[]
function dates.find(text, time) end

--- `text` with the date after each relative time: "yesterday (2025-05-13)".
---@param text string
---@param time string
---@return string
function dates.annotate(text, time) end

return dates
