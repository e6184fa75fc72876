-- A headless Neovim with the plugin, driven by its keys.

--- Only ends a test that has hung.
local PATIENCE_MS = 60000

---@class laneway.TestEditor
---@field private channel integer
local Editor = {}
Editor.__index = Editor

---@param project laneway.TestProject
---@return laneway.TestEditor
function Editor.start(project)
  local setup = ('lua vim.opt.runtimepath:prepend(%q)'):format(vim.fn.getcwd())
  local command = { vim.v.progpath, '--clean', '-n', '--embed', '--headless', '--cmd', setup }
  local channel = vim.fn.jobstart(command, { rpc = true, cwd = project.root, env = project.env, clear_env = true })
  local self = setmetatable({ channel = channel }, Editor)
  self:lua([[
    _G.notices = {}
    vim.notify = function(message) table.insert(_G.notices, message) end
  ]])
  return self
end

---@param code string
---@return any
function Editor:lua(code)
  return vim.rpcrequest(self.channel, 'nvim_exec_lua', code, {})
end

---@param expression string
---@return any
function Editor:eval(expression)
  return self:lua('return ' .. expression)
end

---@param keys string
function Editor:type(keys)
  vim.rpcrequest(self.channel, 'nvim_input', keys)
end

--- Answers the next lists of `vim.ui.select`, each with the item that matches its pattern.
---@param ... string
function Editor:will_choose(...)
  local code = [[
    local patterns = { ... }
    vim.ui.select = function(items, options, choose)
      local pattern, format = table.remove(patterns, 1), options.format_item or tostring
      choose(vim.iter(items):find(function(item) return format(item):find(pattern) ~= nil end))
    end
  ]]
  vim.rpcrequest(self.channel, 'nvim_exec_lua', code, { ... })
end

--- Waits until a Lua expression gives a string that matches a pattern.
---@param expression string
---@param pattern string
function Editor:expect(expression, pattern)
  local seen
  local matched = vim.wait(PATIENCE_MS, function()
    seen = tostring(self:eval(expression))
    return seen:find(pattern) ~= nil
  end, 20)
  assert(matched, ('no `%s` in:\n%s\nNotices: %s'):format(pattern, seen, vim.inspect(self:eval('notices'))))
end

local TEXT = [[table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), '\n')]]

---@return string
function Editor:text()
  return self:eval(TEXT)
end

---@param pattern string
function Editor:shows(pattern)
  self:expect(TEXT, pattern)
end

---@param pattern string
function Editor:says(pattern)
  self:expect([[table.concat(notices, '\n')]], pattern)
end

--- Waits for a task to be in a state, and puts the cursor on it.
---@param state string
---@param task string
function Editor:point_at(state, task)
  self:shows(('\n%s +%s '):format(state, task))
  self:type(('gg/^%s \\+%s <CR>'):format(state, task))
end

---@return integer[]
function Editor:servers()
  return self:eval('vim.api.nvim_get_proc_children(vim.fn.getpid())')
end

function Editor:quit()
  vim.fn.jobstop(self.channel)
  vim.fn.jobwait({ self.channel })
end

return Editor
