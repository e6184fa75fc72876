local Server = require('laneway.server')
local config = require('laneway.config')

local M = {}

local health = vim.health

function M.check()
  health.start('Laneway')
  if vim.fn.has('nvim-0.12') == 0 then
    health.warn('the plugin is tested only with Neovim 0.12')
  end
  local program = config.get().program
  if vim.fn.executable(program) == 0 then
    return health.error(('`%s` was not found'):format(program), 'Install it, or set `vim.g.laneway.program`.')
  end
  health.ok(('%s at %s'):format(vim.trim(vim.fn.system({ program, '--version' })), vim.fn.exepath(program)))

  health.start('A run in ' .. vim.fn.getcwd())
  local problem, result = Server.await(vim.fn.getcwd(), 'project/doctor')
  if problem then
    return health.error(problem.message)
  end
  ---@cast result laneway.Health
  for _, finding in ipairs(result.findings) do
    local message = ('%s: %s'):format(finding.subject, finding.message)
    if finding.severity == 'error' then
      health.error(message, finding.hint)
    elseif finding.severity == 'warning' then
      health.warn(message, finding.hint)
    else
      health.ok(message)
    end
  end
end

return M
