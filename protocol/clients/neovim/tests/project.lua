-- A scratch repository with a scripted agent, out of reach of the machine's own agents and settings.

--- `$T` is the task. `hold NAME` waits for the test's `release`.
local PRELUDE = [[
T=$LANEWAY_TASK
hold() { mkfifo "$HOME/gates/$1" 2>/dev/null; read -r _ < "$HOME/gates/$1"; }
]]

---@class laneway.TestProject
---@field root string
---@field env table<string, string>
---@field private home string
---@field private gates integer[]
local Project = {}
Project.__index = Project

---@return laneway.TestProject
function Project.new()
  local home = vim.fn.tempname() .. ' wáy'
  vim.fn.mkdir(home .. '/project', 'p')
  vim.fn.mkdir(home .. '/bin')
  vim.fn.mkdir(home .. '/gates')
  vim.fn.mkdir(home .. '/.config/laneway', 'p')
  assert(vim.uv.fs_symlink(vim.env.LANEWAY, home .. '/bin/laneway'))
  assert(vim.uv.fs_symlink(vim.fn.exepath('git'), home .. '/bin/git'))
  local env = {
    HOME = home,
    PATH = home .. '/bin:/usr/bin:/bin',
    XDG_CACHE_HOME = vim.fs.joinpath(vim.fs.dirname(vim.env.LANEWAY), '../tmp'),
    GIT_CONFIG_NOSYSTEM = '1',
  }
  local self = setmetatable({ home = home, root = home .. '/project', env = env, gates = {} }, Project)
  self:write('../.gitconfig', '[user]\nname = Test\nemail = test@example.com')
  self:write('../.config/laneway/laneway.toml', 'sandbox.write = ["~/gates"]')
  self:write('laneway.toml', 'attempts = 1\n[agents.a]\ncommand = ["agent"]\n[checks.unit]\nrun = "check"')
  self:script('agent', 'echo "$T" > "$T.txt"')
  self:script('check', 'true')
  self:sh('git init -q -b main && git commit -q --allow-empty -m Begin')
  return self
end

---@param command string
---@return string
function Project:sh(command)
  local result = vim.system({ '/bin/sh', '-c', command }, { cwd = self.root, env = self.env, clear_env = true }):wait()
  assert(result.code == 0, command .. ': ' .. result.stdout .. result.stderr)
  return vim.trim(result.stdout)
end

---@param path string
---@param text string
function Project:write(path, text)
  vim.fn.writefile(vim.split(text, '\n'), vim.fs.joinpath(self.root, path))
end

---@param name 'agent'|'check'
---@param body string
function Project:script(name, body)
  self:write('../bin/' .. name, '#!/bin/sh\n' .. PRELUDE .. body)
  vim.fn.setfperm(self.home .. '/bin/' .. name, 'rwx------')
end

--- Each is an id, and perhaps a line of TOML after a space.
---@param ... string
function Project:tasks(...)
  local tables = vim.tbl_map(function(task)
    local id, more = task:match('^(%S+) ?(.*)$')
    return ('[[task]]\nid = "%s"\nprompt = "Do %s"\n%s'):format(id, id, more)
  end, { ... })
  self:write('tasks.toml', table.concat(tables, '\n'))
  self:sh('git add tasks.toml && git commit -q -m Plan')
end

--- Lets through every script that holds under this name, now or later.
---@param name string
function Project:release(name)
  self:sh(('mkfifo "$HOME/gates/%s" 2>/dev/null || true'):format(name))
  local gate = assert(vim.uv.fs_open(('%s/gates/%s'):format(self.home, name), 'r+', 0))
  vim.uv.fs_write(gate, ('\n'):rep(100))
  table.insert(self.gates, gate)
end

---@return { run: string, state: string, pid?: integer }
function Project:status()
  return vim.json.decode(self:sh('laneway status --json'))
end

function Project:remove()
  self:sh('laneway stop || true')
  vim.tbl_map(vim.uv.fs_close, self.gates)
  vim.fn.delete(self.home, 'rf')
end

return Project
