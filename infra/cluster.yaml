AWSTemplateFormatVersion: "2010-09-09"
Description: A network and an MSK cluster for binwake. Its outputs are parameters of template.yaml.

Parameters:
  Network:
    Type: String
    Default: 10.42.0.0/16
    Description: The VPC's addresses. They must not overlap those of a network that it will be peered with.
  BrokerType:
    Type: String
    Default: kafka.m7g.large
    Description: kafka.t3.small is enough for a trial.
  BrokerStorageGiB:
    Type: Number
    Default: 100
  KafkaVersion:
    Type: String
    Default: 3.9.x
    Description: Capture's transactions need 3.8 or later under IAM.

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: !Ref Network, EnableDnsSupport: true, EnableDnsHostnames: true}
  SubnetA:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, AvailabilityZone: !Select [0, !GetAZs ""], CidrBlock: !Select [0, !Cidr [!Ref Network, 4, 12]]}
  SubnetB:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, AvailabilityZone: !Select [1, !GetAZs ""], CidrBlock: !Select [1, !Cidr [!Ref Network, 4, 12]]}
  SubnetC:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, AvailabilityZone: !Select [2, !GetAZs ""], CidrBlock: !Select [2, !Cidr [!Ref Network, 4, 12]]}
  PrivateRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  SubnetARoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref SubnetA, RouteTableId: !Ref PrivateRoutes}
  SubnetBRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref SubnetB, RouteTableId: !Ref PrivateRoutes}
  SubnetCRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref SubnetC, RouteTableId: !Ref PrivateRoutes}

  # One NAT gateway is the way to Lambda, STS, Secrets Manager, ECR and CloudWatch. S3 has a free endpoint.
  PublicSubnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, AvailabilityZone: !Select [0, !GetAZs ""], CidrBlock: !Select [3, !Cidr [!Ref Network, 4, 12]]}
  Internet:
    Type: AWS::EC2::InternetGateway
  InternetAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Internet}
  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PublicSubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref PublicSubnet, RouteTableId: !Ref PublicRoutes}
  RouteToInternet:
    Type: AWS::EC2::Route
    DependsOn: InternetAttachment
    Properties: {RouteTableId: !Ref PublicRoutes, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Internet}
  NatAddress:
    Type: AWS::EC2::EIP
    DependsOn: InternetAttachment
    Properties: {Domain: vpc}
  Nat:
    Type: AWS::EC2::NatGateway
    Properties: {SubnetId: !Ref PublicSubnet, AllocationId: !GetAtt NatAddress.AllocationId}
  RouteToNat:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref PrivateRoutes, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Nat}
  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Properties: {VpcId: !Ref Vpc, ServiceName: !Sub "com.amazonaws.${AWS::Region}.s3", RouteTableIds: [!Ref PrivateRoutes]}

  # Lambda's pollers take the cluster's group, so it has to admit itself.
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties: {VpcId: !Ref Vpc, GroupDescription: "Brokers, pollers, functions and capture"}
  GroupAdmitsItself:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {GroupId: !Ref Group, SourceSecurityGroupId: !Ref Group, IpProtocol: tcp, FromPort: 9098, ToPort: 9098}

  BrokerSettings:
    Type: AWS::MSK::Configuration
    Properties:
      Name: !Ref AWS::StackName
      # MSK's default lets a replica that is behind become the leader, which loses acknowledged records.
      ServerProperties: |
        unclean.leader.election.enable=false
        default.replication.factor=3
        min.insync.replicas=2
        auto.create.topics.enable=false
  Cluster:
    Type: AWS::MSK::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName
      KafkaVersion: !Ref KafkaVersion
      NumberOfBrokerNodes: 3
      ConfigurationInfo: {Arn: !GetAtt BrokerSettings.Arn, Revision: !GetAtt BrokerSettings.LatestRevision.Revision}
      ClientAuthentication: {Sasl: {Iam: {Enabled: true}}}
      EncryptionInfo: {EncryptionInTransit: {ClientBroker: TLS, InCluster: true}}
      BrokerNodeGroupInfo:
        InstanceType: !Ref BrokerType
        ClientSubnets: [!Ref SubnetA, !Ref SubnetB, !Ref SubnetC]
        SecurityGroups: [!Ref Group]
        StorageInfo: {EBSStorageInfo: {VolumeSize: !Ref BrokerStorageGiB}}

  # The brokers' addresses are not an attribute of the cluster, so a function asks for them.
  Brokers:
    Type: Custom::Brokers
    Properties: {ServiceToken: !GetAtt BrokersFunction.Arn, ServiceTimeout: 120, Cluster: !Ref Cluster}
  BrokersFunction:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.14
      Handler: index.handler
      Timeout: 60
      Role: !GetAtt BrokersRole.Arn
      Code:
        ZipFile: |
          import boto3
          import cfnresponse

          def handler(event, context):
              try:
                  data = {}
                  if event["RequestType"] != "Delete":
                      found = boto3.client("kafka").get_bootstrap_brokers(ClusterArn=event["ResourceProperties"]["Cluster"])
                      data["List"] = found["BootstrapBrokerStringSaslIam"]
                  cfnresponse.send(event, context, cfnresponse.SUCCESS, data, "brokers")
              except Exception as error:
                  cfnresponse.send(event, context, cfnresponse.FAILED, {}, "brokers", reason=str(error))
  BrokersRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: binwake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "kafka:GetBootstrapBrokers", Resource: "*"}

Outputs:
  Subnets:
    Value: !Join [",", [!Ref SubnetA, !Ref SubnetB, !Ref SubnetC]]
  SecurityGroup:
    Value: !Ref Group
  MskCluster:
    Value: !Select [1, !Split [":cluster/", !Ref Cluster]]
  KafkaBrokers:
    Value: !GetAtt Brokers.List
