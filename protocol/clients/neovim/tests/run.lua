-- Runs each test in a project and a Neovim of its own: `nvim -l tests/run.lua [PART_OF_A_NAME]`.

package.path = 'tests/?.lua;' .. package.path
local Editor = require('editor')
local Project = require('project')

---@alias laneway.Tests table<string, fun(project: laneway.TestProject, editor: laneway.TestEditor)>

local ran, failed = 0, 0
for _, file in ipairs(vim.fn.glob('tests/*_test.lua', false, true)) do
  for name, test in vim.spairs(dofile(file)) do
    if name:find(arg[1] or '', 1, true) then
      local project = Project.new()
      local editor = Editor.start(project)
      local ok, failure = xpcall(function()
        test(project, editor)
        local message = editor:eval('vim.v.errmsg')
        assert(message == '', message)
      end, debug.traceback)
      editor:quit()
      project:remove()
      io.write(ok and 'ok    ' or 'FAIL  ', name, '\n', ok and '' or failure .. '\n')
      ran, failed = ran + 1, failed + (ok and 0 or 1)
    end
  end
end
io.write(('%d tests, %d failed\n'):format(ran, failed))
os.exit(ran > 0 and failed == 0 and 0 or 1)
