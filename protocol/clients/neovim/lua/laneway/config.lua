local M = {}

---@class laneway.Config
---@field program string
---@field plans string[] Autocommand patterns of the files that get diagnostics.

---@type laneway.Config
local DEFAULTS = {
  program = 'laneway',
  plans = { 'tasks.toml', '*/specs/*/tasks.md', '*/openspec/changes/*/tasks.md', '*/.taskmaster/tasks/tasks.json' },
}

---@return laneway.Config
function M.get()
  return vim.tbl_extend('force', DEFAULTS, vim.g.laneway or {})
end

return M
