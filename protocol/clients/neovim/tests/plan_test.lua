---@type laneway.Tests
local tests = {}

local DIAGNOSTICS = [[vim.iter(vim.diagnostic.get(0)):map(function(found)
  return ('%d %s %s'):format(found.lnum + 1, vim.diagnostic.severity[found.severity], found.message)
end):join('\n')]]

tests['an unsaved plan gets diagnostics, and loses them when it is mended'] = function(project, editor)
  project:tasks('a', 'b')
  editor:type(':edit tasks.toml<CR>Goneeds = ["ghost"]<Esc>')
  editor:expect(DIAGNOSTICS, '^[5-9] ERROR [^\n]*ghost')
  editor:type(':Laneway run<CR>')
  editor:says('save the plan first')
  editor:type('u')
  editor:expect(DIAGNOSTICS, '^$')
  editor:type(':edit<CR>Gocolour = 1<Esc>')
  editor:expect(DIAGNOSTICS, '^%d ERROR [^\n]*colour')
  assert(project:sh('git status --porcelain tasks.toml') == '', 'the file was written')
end

tests['a plan that is not on disk yet gets diagnostics'] = function(_, editor)
  editor:type(':edit new/tasks.toml<CR>i[[task]]<CR>id = "a b"<CR>prompt = "x"<Esc>')
  editor:expect(DIAGNOSTICS, '^[12] ERROR [^\n]*a b')
end

tests['any file can be checked, and then run'] = function(project, editor)
  project:tasks('a')
  project:write('other.toml', '[[task]]\nid = "z"\nprompt = "x"\nneeds = ["z"]')
  editor:type(':edit other.toml<CR>:Laneway check<CR>')
  editor:expect(DIAGNOSTICS, 'ERROR')
  editor:type('Gdd:write<CR>:Laneway run<CR>')
  editor:shows('\nlanded +z ')
end

return tests
