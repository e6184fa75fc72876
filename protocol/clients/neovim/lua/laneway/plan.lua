-- Diagnostics for a plan, saved or not.

local Server = require('laneway.server')
local render = require('laneway.render')

local M = {}

local api = vim.api
local DIAGNOSTICS = api.nvim_create_namespace('laneway.plan')

---@type table<integer, true>
local attached = {}

---@param path string
local function canonical(path)
  return vim.uv.fs_realpath(path) or path
end

---@param buf integer
---@param plan laneway.TaskList
---@return vim.Diagnostic.Set[]
local function diagnostics_of(buf, plan)
  local file, found = canonical(api.nvim_buf_get_name(buf)), {}
  for _, diagnostic in ipairs(plan.diagnostics) do
    local is_here = not diagnostic.path or canonical(render.absolute(plan.root, diagnostic.path)) == file
    local lnum = is_here and diagnostic.line and diagnostic.line - 1 or 0
    found[#found + 1] = {
      lnum = lnum,
      end_col = #(api.nvim_buf_get_lines(buf, lnum, lnum + 1, false)[1] or ''),
      severity = diagnostic.severity == 'error' and vim.diagnostic.severity.ERROR or vim.diagnostic.severity.WARN,
      message = is_here and diagnostic.message or ('%s: %s'):format(diagnostic.path, diagnostic.message),
      code = diagnostic.code,
      source = 'laneway',
    }
  end
  return found
end

--- The folder nearest to a file that may be new, in a folder that may be new too.
---@param buf integer
---@return string
function M.folder_of(buf)
  return vim.iter(vim.fs.parents(api.nvim_buf_get_name(buf))):find(function(folder)
    return vim.fn.isdirectory(folder) == 1
  end)
end

---@param buf integer
---@return boolean
function M.is_attached(buf)
  return attached[buf] == true
end

---@param buf integer
function M.attach(buf)
  if attached[buf] then
    return
  end
  local refresh = Server.of_buffer(buf, M.folder_of(buf)):refresher('task/list', function()
    local path = api.nvim_buf_get_name(buf)
    local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), '\n') .. '\n'
    return { sources = { path }, buffers = { { path = path, text = text } } }
  end, function(problem, plan)
    local refusal = problem and { diagnostics = { { severity = 'warning', message = problem.message } } }
    vim.diagnostic.set(DIAGNOSTICS, buf, diagnostics_of(buf, refusal or plan))
  end)
  attached[buf] = true
  api.nvim_buf_attach(buf, false, {
    on_lines = function()
      refresh()
    end,
    on_reload = function()
      refresh()
    end,
    on_detach = function()
      attached[buf] = nil
    end,
  })
  refresh()
end

return M
