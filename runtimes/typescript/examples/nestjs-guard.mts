/** A NestJS guard that lets a request through only if the registry allows the call that it makes. */

import {
  Body,
  type CanActivate,
  Controller,
  type ExecutionContext,
  HttpException,
  Inject,
  Injectable,
  Module,
  Post,
  UnauthorizedException,
  UseGuards,
} from "@nestjs/common";
import { Reflector } from "@nestjs/core";
import { type Code, type Decision, Registry } from "registry-compiler-runtime";

/** Names the tool and operation that a route runs. */
export const ToolCall = Reflector.createDecorator<{ tool: string; operation: string }>();

interface ToolRequest {
  /** Your authentication sets this before the guard runs. Never take it from what the caller sends. */
  user?: { org: string; scopes: string[] };
  body: unknown;
  decision?: Decision;
}

const STATUS: Partial<Record<Code, number>> = {
  INVALID_ARGUMENTS: 400,
  RATE_LIMITED: 429,
  MANIFEST_EXPIRED: 503,
  RUNTIME_TOO_OLD: 503,
};

@Injectable()
export class RegistryGuard implements CanActivate {
  constructor(
    @Inject(Registry) private readonly registry: Registry,
    @Inject(Reflector) private readonly reflector: Reflector,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const http = context.switchToHttp();
    const request = http.getRequest<ToolRequest>();
    const route = this.reflector.get(ToolCall, context.getHandler());
    if (!request.user) throw new UnauthorizedException();
    if (!route) return false;

    const { org, scopes } = request.user;
    const decision = await this.registry.authorize({ ...route, org, scopes, arguments: request.body });
    if (!decision.allowed) {
      if (decision.retryAfter) http.getResponse().header("Retry-After", Math.ceil(decision.retryAfter));
      throw new HttpException({ code: decision.code, reason: decision.reason }, STATUS[decision.code] ?? 403);
    }
    // The handler gets the arguments that were judged, and finds the endpoint and credential in the decision.
    request.body = decision.arguments;
    request.decision = decision;
    return true;
  }
}

@Controller("orders")
@UseGuards(RegistryGuard)
class OrdersController {
  @Post("search")
  @ToolCall({ tool: "orders-api", operation: "search" })
  search(@Body() body: unknown) {
    return { searched: body };
  }
}

@Module({ controllers: [OrdersController] })
class OrdersModule {}

/** The root module, for `NestFactory.create`. */
export function ordersModule(registry: Registry) {
  return { module: OrdersModule, providers: [{ provide: Registry, useValue: registry }] };
}
