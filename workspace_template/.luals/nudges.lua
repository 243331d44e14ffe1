---@meta ghost.nudges
-- Ghost keeps this file up to date, and overwrites any edit.

---@class ghost.Nudges
local nudges = {}

--- Joins what the others say in one <system-reminder> block.
---@param ... ghost.Nudge
---@return ghost.Nudge
function nudges.compose(...) end

--- The tightest rule reached. Fills {remaining} and {iteration}.
---@param rules { remaining: integer, message: string }[]
---@return ghost.Nudge
function nudges.iteration_countdown(rules) end

--- Each turn past the time, moving down the list. Fills {minutes}.
---@param options { after_seconds: number, messages: string[] }
---@return ghost.Nudge
function nudges.temporal(options) end

--- Once, when the context is that full (0 to 1).
---@param options { threshold_pct: number, message: string }
---@return ghost.Nudge
function nudges.context_pressure(options) end

--- The current to-do list.
---@return ghost.Nudge
function nudges.todo_list() end

--- Rejects an ending while the to-do list is empty or unfinished. Fills {incomplete}.
---@param options? { no_todo?: string, incomplete?: string }
---@return ghost.Nudge
function nudges.progress_gate(options) end

--- Rejects an ending until one of the tools is called. After the reminders (2), it fails the run.
---@param options { tools: string[], message?: string, reminders?: integer }
---@return ghost.Nudge
function nudges.tool_gate(options) end

--- A tool was used, but fewer than `min` times. Fills {tool}, {count} and {min}.
---@param options { tool: string, min: integer, message?: string }
---@return ghost.Nudge
function nudges.tool_count(options) end

--- A tool was not used in the last `window` turns.
---@param options { tool: string, window: integer, message: string }
---@return ghost.Nudge
function nudges.recency(options) end

return nudges
