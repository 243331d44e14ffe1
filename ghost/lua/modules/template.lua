--- ghost.template: fills placeholders in prompt text.
local template = {}

--- Replaces each `{{key}}` or `{{ key }}` in one pass, so a value's own braces stay as they are.
--- A key that `vars` lacks is left alone.
---@param text string
---@param vars? table<string, string|number|boolean>
---@return string
function template.render(text, vars)
  if type(text) ~= "string" then
    error("template.render: the text must be a string, not " .. type(text), 0)
  end
  if vars ~= nil and type(vars) ~= "table" then
    error("template.render: the values must be a table, not " .. type(vars), 0)
  end
  return (text:gsub("{{%s*([^%s{}]+)%s*}}", function(key)
    local value = (vars or {})[key]
    if value == nil then return nil end
    if type(value) == "table" and getmetatable(value) == nil then return json.encode(value) end
    return tostring(value)
  end))
end

return template
