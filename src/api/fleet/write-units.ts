import { withdrawRivalled } from '../../apply/name-races.ts';
import { decode, draft, type Resource, specOf } from '../../crd/resource.ts';
import { desiredState, UnitKind, type UnitSpec } from '../../crd/unit.ts';
import { z } from '../../crd/zod.ts';
import { contentOf } from '../../fleet/options.ts';
import { decidePut, type FleetUnit, sharedReason, type UnitRequest } from '../../fleet/units.ts';
import type { Logger } from '../../runtime/context.ts';
import { againAfterRaces, isStoreError, type Store } from '../../store/store.ts';
import { compileUnit } from '../../unit/compile.ts';
import { quote } from '../../unit/error.ts';
import { isTemplate, unitNameProblem } from '../../unit/name.ts';
import { objectNameFor, unitNameOf } from '../../unit/object-names.ts';
import { type Call, type Handler, HttpError, readJson } from '../http.ts';
import { noSuchUnit } from './read-units.ts';
import type { UnitFinder } from './unit-finder.ts';

// Go clients send an unset field as "" or null.
const unitBody = z.object({
  name: z.string().nullish(),
  desiredState: z.preprocess((state) => state || undefined, desiredState.optional()),
  options: z.array(z.object({ section: z.string(), name: z.string(), value: z.string().default('') })).nullish(),
});

export function putUnit(store: Store, finder: UnitFinder, log: Logger): Handler {
  const create = async (name: string, request: UnitRequest, signal: AbortSignal): Promise<201> => {
    const { content, desiredState = 'inactive' } = request;
    if (content === undefined) throw new HttpError(409, 'unit does not exist and options field empty');
    const metadata = { name: objectNameFor(name) };
    const unitName = unitNameOf({ metadata, spec: {} }) === name ? undefined : name;
    const spec: UnitSpec = { unitName, desiredState, content };
    compileUnit({ metadata, spec });
    const created = await store.create(draft(UnitKind, metadata, spec), signal);
    if (await finder.isUnrivalled(created)) return 201;
    const [refusal] = (await withdrawRivalled(store, [created], [], signal)).values();
    if (refusal) throw new HttpError(409, refusal.message);
    return 201;
  };

  const change = async (unit: FleetUnit, request: UnitRequest, signal: AbortSignal): Promise<201 | 204> => {
    const decision = decidePut(unit, request);
    if (decision.action === 'refuse') throw new HttpError(409, decision.reason);
    if (decision.action === 'none') return 204;
    const spec = { ...specOf(unit.object), ...decision.fields };
    if (decision.action === 'replace') checkUnit({ ...unit.object, spec });
    await store.update(unit.object, { spec }, signal);
    return decision.action === 'replace' ? 201 : 204;
  };

  return async (call) => {
    const { name, signal } = call;
    const request = await readUnitRequest(call);
    const status = await againAfterRaces(async (attempt) => {
      const surelyNew = attempt === 1 && request.content !== undefined && finder.seemsFree(name);
      const unit = surelyNew ? undefined : await finder.find(name, signal);
      if (unit) return change(unit, request, signal);
      return create(name, request, signal).catch((error: unknown) => {
        if (attempt < 3 || !isStoreError(error, 'AlreadyExists')) throw error;
        throw new HttpError(409, `the Unit ${objectNameFor(name)} exists, and stands for another systemd name`);
      });
    });
    call.response.writeHead(status).end();
    log.info({ unit: name, desiredState: request.desiredState, newFile: status === 201 }, 'set a unit through the API');
  };
}

export function deleteUnit(store: Store, finder: UnitFinder, log: Logger): Handler {
  return async ({ response, name, signal }) => {
    await againAfterRaces(async () => {
      const unit = await finder.find(name, signal);
      if (!unit) throw noSuchUnit();
      if (unit.shared) throw new HttpError(409, sharedReason(unit, 'scale" or "delete'));
      await store.delete(unit.object, signal);
    });
    response.writeHead(204).end();
    log.info({ unit: name }, 'deleted a unit through the API');
  };
}

async function readUnitRequest({ request, name }: Call): Promise<UnitRequest> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'only acceptable Content-Type is application/json');
  }
  const body = await readJson(request, unitBody);
  if (body.name && body.name !== name) {
    throw new HttpError(400, `name in URL ${quote(name)} differs from unit name in request body ${quote(body.name)}`);
  }
  const problem = unitNameProblem(name);
  if (problem) throw new HttpError(400, problem);
  if (isTemplate(name) && (body.desiredState ?? 'inactive') !== 'inactive') {
    throw new HttpError(400, `cannot activate template ${quote(name)}`);
  }
  return { content: body.options?.length ? contentOf(body.options) : undefined, desiredState: body.desiredState };
}

function checkUnit(object: Resource): void {
  const decoded = decode(UnitKind, object);
  if (!decoded.valid) throw new HttpError(400, decoded.problem);
  compileUnit(decoded.object);
}
