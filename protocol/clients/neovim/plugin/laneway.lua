vim.api.nvim_create_user_command('Laneway', function(call)
  require('laneway.command').execute(call.args, call.bang)
end, {
  desc = 'Watch and steer a Laneway run',
  nargs = '*',
  bang = true,
  complete = function(lead, line, position)
    return require('laneway.command').complete(lead, line:sub(1, position))
  end,
})

local plans = require('laneway.config').get().plans
if #plans > 0 then
  vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile' }, {
    group = vim.api.nvim_create_augroup('laneway', {}),
    pattern = plans,
    callback = function(event)
      local is_in_checkout = not event.match:find('://') and vim.fs.root(event.buf, '.git')
      if is_in_checkout and vim.fn.executable(require('laneway.config').get().program) == 1 then
        require('laneway.plan').attach(event.buf)
      end
    end,
  })
end

for group, link in pairs({
  LanewayHeading = 'Title',
  LanewayQuiet = 'Comment',
  LanewayBusy = 'DiagnosticInfo',
  LanewayAttention = 'DiagnosticWarn',
  LanewayGood = 'DiagnosticOk',
  LanewayBad = 'DiagnosticError',
}) do
  vim.api.nvim_set_hl(0, group, { link = link, default = true })
end
